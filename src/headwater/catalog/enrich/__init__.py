"""What is derived from an item after it arrives."""
