"""Step 2: from an embedding to the group, its factors, and where each frame stands in them."""
