"""A reader a file format. Each gives named arrays or a table, and knows nothing of what they mean."""
