"""Users, projects, tokens, grants, secrets, documents and the audit trail."""
