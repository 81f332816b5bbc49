"""A-VAE, GMA-VAE and the baselines, behind one protocol."""
