"""Model endpoints and roles."""
