"""The limits that several kinds share. `symfactor show` prints them. None depends on the units of the log."""

# Any model. These are shares of the observations' variance.
MOST_MISSED = 0.01
"""What the decoder misses, noise aside."""
NOTABLE_NOISE = 0.05
"""More noise gets a note."""

MOST_UNEVEN, MOST_NOISE, MOST_COMPRESSED = 0.02, 0.3, 0.2
"""For continuous actions: missed and not white, missed in all, and outside the principal components."""

# Finite factors.
EQUIVARIANCE = 1e-3
"""The mean square by which the matrices miss, and by which an action moves other blocks, over the latent's variance."""
FAR = 0.25
"""Half the distance between the closest two states, squared, in units of that distance."""
MOST_MISREAD = 0.005
"""The share of transitions with a frame that the encoder misreads. A complete table allows none."""
MOST_DRIFT = 0.02
"""The share of the static dimensions' variance that builds up along walks."""
MOST_MERGED = 0.02
"""The share of a noise-free log's returns to a frame that may land on another frame's state."""
IDLE_STEP = (0.6, 1.25)
"""How much an identity action may change a frame, over what fresh noise does."""
LEAST_TRANSITIONS, LEAST_POINTS, LEAST_IDLE_POINTS = 3, 4, 12
"""For each action. The points are those of a factor in which one step gives all the others."""

# What a model ignores.
LEAST_LOOPS = 60
"""With fewer short loops, a distractor that shows through the controlled part cannot be told from a missed factor."""
BEYOND_SHUFFLES = 2.5
"""The factor on the best shuffle by which a fitted influence passes chance."""
BEYOND_ERRORS, LEAST_PUSH = 6.0, 0.05
"""A mean passes chance by so many standard errors. An action's push must also be this share of a typical change."""
SUSPECTED = 1.3
"""The factor on the best shuffle at which a direction is followed round loops. It is low, as the loops decide."""
MOST_STEERED = 0.2
"""The share of any one direction's variance that the actions may foretell round a long loop."""
MOST_ON_ARRIVAL, LEAST_ARRIVALS = 0.4, 5
"""The share of a direction's changes that may come on reaching one state and not on leaving it, in so many rows."""
MOST_FLIPPED = 0.7
"""How nearly a direction that the actions steer may flip at every step."""
