"""Transitions, and a reader a format."""
