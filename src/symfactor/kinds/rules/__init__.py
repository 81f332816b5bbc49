"""Local rules: an agent on a grid of symbols, whose actions do the same at every place; or columns of codes."""
