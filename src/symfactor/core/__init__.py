"""What every kind of world shares: the split, the protocols, the test of independence, the judge and the planner."""
