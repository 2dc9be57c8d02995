"""Tables, migrations and the database connection."""
