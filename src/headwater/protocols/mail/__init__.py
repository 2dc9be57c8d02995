"""Mail as entries, for the protocols that read it."""
