"""The recipes: ways to run the three steps."""
