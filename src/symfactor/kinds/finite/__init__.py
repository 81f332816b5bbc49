"""Finite groups, from a table of states or from a learnt latent."""
