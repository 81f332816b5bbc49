"""For continuous actions: functions of the observation that the actions move linearly."""
