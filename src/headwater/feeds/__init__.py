"""Feed definitions, and the pager that drives the merge."""
