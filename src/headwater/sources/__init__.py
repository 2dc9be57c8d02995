"""Source documents, bound to their protocols."""
