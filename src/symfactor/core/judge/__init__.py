"""The judge: the checks, their limits, and the verdict."""
