"""A result in plain words, the same in the terminal, a notebook and the report."""
