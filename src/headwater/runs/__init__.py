"""The job engine, its schedules, and what a run does in each mode."""
