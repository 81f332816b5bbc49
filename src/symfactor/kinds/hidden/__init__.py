"""Views that look alike: a group reckons the state from the actions, and the views correct it."""
