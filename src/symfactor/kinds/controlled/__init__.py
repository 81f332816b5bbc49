"""Observations that also show what moves by itself: first find what the actions control."""
