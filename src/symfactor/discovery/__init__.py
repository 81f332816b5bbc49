"""The paper's step 2: a distance between actions, and their clustering."""
