"""Pages of the timeline: the lanes of a feed, and the work of filling one page."""
