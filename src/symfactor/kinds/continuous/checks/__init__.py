"""What a model of continuous actions must pass, beyond the checks of every kind."""
