"""Tool declarations and the one dispatcher."""
