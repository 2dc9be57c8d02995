"""Telling people elsewhere what has newly appeared in a feed."""
