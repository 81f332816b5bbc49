"""Which rows are no transitions, because the environment was reset between their two observations.

Dropping a true row could turn a world with a flaw into a verified one. So a row goes only for where it stands: beside
a flag, or at a timeout. Walls, slips and jumps stay.
"""
