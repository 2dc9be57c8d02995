"""Items, picks, clips, the inbox and search."""
