"""Documents, their cascade, and a project's configuration as one immutable value."""
