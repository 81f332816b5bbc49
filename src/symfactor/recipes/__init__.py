"""`fit` with its recipes: the fast one, and the paper's, whose steps can also be called alone."""
