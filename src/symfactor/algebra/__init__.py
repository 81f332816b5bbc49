"""Groups and their representations, in NumPy, SciPy and SymPy."""
