"""The catch-up: all that is unread in a feed, arranged so that it fits one page."""
