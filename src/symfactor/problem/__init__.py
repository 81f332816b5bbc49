"""A log made ready for every strategy, once: its split, its features and its noise."""
