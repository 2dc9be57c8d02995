"""Bringing starred entries in from another reader, and taking clips out."""
