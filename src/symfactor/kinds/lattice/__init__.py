"""The group behind a table of states that walls, jumps, slips or other actions keep from being one."""
