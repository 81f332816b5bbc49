"""Every limit of the judge. docs/verdicts.md lists them for users. None depends on the units of the log."""

# Any model. These are shares of the observations' variance.
MOST_MISSED = 0.01
"""What the decoder misses, noise aside."""
NOTABLE_NOISE = 0.05
"""More noise gets a note."""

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
STRANGE_FRAME = 12.0
"""For pieces: how far a frame's error may pass the median, in distances from that to the ninth decile."""

# What a model ignores.
LEAST_LOOPS = 60
"""With fewer short loops, a distractor that shows through the controlled part cannot be told from a missed factor."""
BEYOND_SHUFFLES, BEYOND_SPREAD, LEAST_INFLUENCE = 2.5, 12.0, 0.01
"""An influence passes chance by a factor on the best shuffle, or by so many deviations and this share of variance."""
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

# A group with exceptions.
MOST_LISTED = 0.6
"""What has to be listed, such as jumps and other actions, as a share of the bits of the bare table."""
LEAST_SAVED = 8.0
"""The bits by which the description must beat the bare table."""
MOST_UNSEEN_MISSED = 0.5
"""The share of the withheld pairs that may be jumps."""
LEAST_RECTANGLES, RECTANGLES_A_JUMP = 4, 20
"""Rectangles of states that show two factors to be independent, where no loop of moves does; more for each jump."""
MOST_GUESSED = 0.02
"""The share of rows that touch a state whose coordinates are in doubt."""
LEAST_REGULAR_JUMPS, MOST_UNDONE = 8, 0.75
"""Among so many jumps or more, the share of the exceptions that may take no two states to one."""
MOST_ALIKE, MOST_RIVAL = 0.85, 1.5
"""For slips: the overlap of two actions' chances, and another move's chance over an action's own."""

# Continuous factors. A step is the root mean square of a block's motion.
MOST_UNEVEN, MOST_NOISE, MOST_COMPRESSED = 0.02, 0.3, 0.2
"""Shares of the observations' variance: missed and not white, missed in all, and outside the principal components."""
MOST_ACTION_NOISE, MOST_MOTION_MISSED, MOST_ROLLOUT_MISSED = 0.05, 0.5, 0.1
"""Shares of a block's motion: in one step beyond sensor noise, in one step in all, and over many steps."""
STATIC_STEP = 0.25
"""What stands in for a step of static dimensions, which have unit variance."""
FAR_STEPS, FAR_MEDIANS, MOST_BADLY_ENCODED = 0.4, 10.0, 0.01
"""A row is far if it misses by more steps and more median errors. So many far rows may be the encoder's fault."""
SHARP_STEPS = 0.2
"""A model whose median error is larger cannot convict a row."""
MOSTLY_SHORT, SEAM_SHARE = 0.7, 0.35
"""Far rows show a limit if this share fall short. A miss of that share of all motion may be a seam in the encoder."""
RARE_FAR_ROWS = 0.003
"""Up to this share of convicted rows, another attempt may still fit them."""
LEAST_PATTERNS = {"limits": 0.02, "drift": 0.004, "memory": 0.01, "proportion": 0.01}
MOST_PATTERN = 0.03
"""In steps, the errors that may be foreseen: from the least to the most, the more the noisier the log."""
PATTERN_IN_SCATTER = 0.3
"""Between those, the limit is this share of the errors' scatter."""
MOST_IDLE_EFFECT = 0.1
"""The share of a block's errors that a column which is said to do nothing may foretell."""
MOST_TURN_MISSED = 0.1
"""How far a full turn may end from its start, over the spread of the block."""
LEAST_STOPPED, MOST_GIVE = 3, 0.1
"""The rows that each end stop must clearly cut short, and the share of what it cuts that may show in the frames."""
LEAST_ROWS_A_COLUMN = 100
"""The rows in which each column must move."""
MOST_FORESEEN, MOST_ALONE = 0.5, 0.75
"""The share of a column's variance that the state foretells, and of frames that a long walk never nears again."""
