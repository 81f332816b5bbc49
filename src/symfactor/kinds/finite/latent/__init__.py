"""For a log that rarely comes back to a state: a latent on which the actions are nearly linear."""
