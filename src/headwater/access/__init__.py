"""Users, projects, tokens, grants, secrets and the audit trail."""
