"""The timeline's values and its merge. Pure: no clock, socket or database."""
