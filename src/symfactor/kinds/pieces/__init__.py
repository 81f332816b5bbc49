"""Puzzles: groups that permute or turn pieces, and whose states are too many to list."""
