"""Runs, their schedules, and what a run does in each mode."""
