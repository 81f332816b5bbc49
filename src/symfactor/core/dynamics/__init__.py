"""How actions move the latent."""
