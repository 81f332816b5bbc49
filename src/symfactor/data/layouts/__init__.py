"""What a source's arrays or columns mean, and the transitions that they make."""
