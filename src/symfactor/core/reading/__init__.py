"""Which observations a fitted model can read."""
