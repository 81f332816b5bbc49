"""Discovery for continuous actions: functions of the observation that the actions move linearly, and checks on them."""
