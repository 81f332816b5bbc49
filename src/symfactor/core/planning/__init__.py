"""Plans that arrive: which moves the log leaves in no doubt, and the shortest way by those."""
