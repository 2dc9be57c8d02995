"""How well sift picks, beside three baselines. Run it with `make eval`."""
