"""The suites, each a list of jobs with its tables and figures."""
