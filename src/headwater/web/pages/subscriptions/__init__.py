"""Pages for managing what is followed."""
