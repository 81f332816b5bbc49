"""Where one step of a sensor is mostly noise: the search on windows of a walk, and the likelihood that judges it."""
