"""The pages for accounts, people, sources and models."""
