"""A reader a file format."""
