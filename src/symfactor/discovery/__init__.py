"""Step 2, and the checks behind a verdict."""
