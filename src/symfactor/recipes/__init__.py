"""The recipes: which strategies to try, and in which order."""
