"""Step 3: from a group action to blocks, matrices, an encoder and a decoder."""
