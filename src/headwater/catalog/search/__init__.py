"""Searching items."""
