"""Suites that need more than symfactor does. Run one from a clone: `symfactor bench benchmarks.agents:SUITE`."""
