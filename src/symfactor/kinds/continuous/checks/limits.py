"""The limits of the checks of continuous factors. A step is the root mean square of a block's motion."""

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
LEAST_PATTERNS = {"limits": 0.02, "drift": 0.004, "memory": 0.01, "proportion": 0.01, "path": 0.01}
MOST_PATTERN = 0.03
"""In steps, the errors that may be foreseen: from the least to the most, the more the noisier the log."""
PATTERN_IN_SCATTER = 0.3
"""Between those, the limit is this share of the errors' scatter."""
MOST_IDLE_EFFECT = 0.1
"""The share of a block's errors that a column which is said to do nothing may foretell."""
MOST_TURN_MISSED = 0.1
"""How far a full turn may end from its start, over the spread of the block."""
MOST_CURVATURE_MISSED = 0.5
"""A rotation's squared error over the least that a plane would cause, if it were taken for the same cap of a sphere."""
LEAST_STOPPED, MOST_GIVE = 3, 0.1
"""The rows that each end stop must clearly cut short, and the share of what it cuts that may show in the frames."""
LEAST_ROWS_A_COLUMN = 100
"""The rows in which each column must move."""
MOST_FORESEEN, MOST_ALONE = 0.5, 0.75
"""The share of a column's variance that the state foretells, and of frames that a long walk never nears again."""

# Noisy models, over windows.
LEAST_FORECASTS, LEAST_NATS = 50, 0.05
"""The held-out frames that it takes, and the log-likelihood a frame by which a model must beat each simpler one."""
MOST_RICHER, MOST_RICHER_SHARE = 0.5, 0.2
"""What free generators may add to that: in nats, and as a share of what the model adds to standing still."""
MOST_WINDOW_MISSED, NOTHING_FOLLOWED = 0.4, 0.75
"""Shares of a block's motion, beyond sensor noise."""
WINDOW_PATTERNS, PATTERN_IN_ERRORS = {"limits": 0.22, "drift": 0.15, "proportion": 0.04}, 0.3
"""The errors that may be foreseen: over a window's motion, and as a share of the errors' variance. A linear reading
that flattens towards the ends of a range looks a little like the first two."""
SURE_PATTERN, UNSURE_PATTERN = 3.0, 4.0
"""The standard errors at which a pattern is no chance, and the factor on those limits for one that may be."""
LEAST_CURVED_NATS, FALSE_AREAS = 0.01, 1e-3
"""By how much a sphere must beat a plane, and how often columns that do commute are doubted."""
