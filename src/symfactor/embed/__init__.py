"""Step 1: a strategy a file, each giving numbers on which the actions act simply."""
