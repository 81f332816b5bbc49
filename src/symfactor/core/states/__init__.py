"""Which frames show the same state."""
