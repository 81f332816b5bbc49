"""A folder for each kind of world, with its learners, its dynamics and its own checks. `registry` lists them."""
