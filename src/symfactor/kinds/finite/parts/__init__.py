"""Coordinates for commuting actions that each move several things. The group has many; the log may single out one."""
