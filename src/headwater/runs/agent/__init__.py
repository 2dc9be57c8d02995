"""The tool loop, for agent feeds and questions."""
