"""Running an installation: logs, backups, moving house and diagnosis."""
