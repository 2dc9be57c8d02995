"""Feeds: saving them, what they hold, their pages, and what each person has read in them."""
