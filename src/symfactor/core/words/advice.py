"""What to do after a run that is not verified."""

from symfactor.core.words.overview import has_exceptions
from symfactor.structure import Structure, is_continuous, is_cut_off

MOST_STEPS = 3

_LOOK_ALIKE = (
    "Where different states look alike, add what tells them apart to the observation: a wider view, a velocity, or the "
    "last few frames."
)
_MISREAD = (
    "Check with `symfactor inspect` that the log was read as you meant. A reset that was read as a move, or actions "
    "that are one row late, give such rows: see --ends, --resets and --action-leads."
)
_IRREVERSIBLE = (
    "If an action is random or cannot be undone, it belongs to no group: fit the log without its rows to get the "
    "others' factors."
)
_EXPLORE = (
    "Log more transitions, and let them reach every part of the world: a group with exceptions may then be accepted."
)
_THIN_WALLS = (
    "If these are walls, log more transitions near them, trying every action in every state. The group behind walls is "
    "only accepted when the log shows much more of it than of them."
)
_END_STOPS = "Log more moves that run into the ends of the range, so that they can be located, or stay clear of them."
_LOG_MORE = "Log more transitions, with random actions from many starts, so that the log comes back to its states."
_BY_ITSELF = (
    "Leave out of the observations whatever changes by itself, such as a clock or a moving background: see "
    "--observations and --ignore."
)
_AFFECTED = (
    "Something that the actions affect does not come back as a group's state would, such as a counter or a battery "
    "that moves drain. Leave it out with --ignore to get the factors of the rest."
)
_NOT_DISPLACEMENTS = (
    "Each column must be the displacement that really took place. If the log holds forces, commands or targets, log "
    "the measured change instead, or name the state with --targets."
)
# A run stores its reasons as sentences, and older runs must get advice too, so a phrase of each stands for its cause.
# The most specific come first.
BY_PHRASE = {
    "The world has momentum": [
        "Log what really moved as the action: the measured change of each position, such as a joint's angle. Leave the "
        "velocities out of the observation, with --ignore."
    ],
    "do not follow the actions": ["Check with `symfactor inspect` which columns were read, and see --lag and --time."],
    "not in the order of a walk": ["Fit the rows in the order in which they happened."],
    "No map of look-alike": [_EXPLORE],
    "Different states look alike": [_LOOK_ALIKE],
    "needs to join its states": [_EXPLORE],
    "No group with exceptions was sought": ["Fit the rows of fewer actions, such as the shortest moves."],
    "No action changes the observation": ["Name the right arrays or columns with --observations and --actions."],
    "The structure was given": ["Fit a log of real transitions to test the structure."],
    "The given groups": ["Fit again without --groups, or with the partition shown here."],
    "Train for longer": ["Train for longer, or fit again with the default recipe."],
    "no mere distractor": [_AFFECTED],
    "by itself": [_BY_ITSELF],
    "the noise is as large": ["Log sharper observations, or average several readings of each state."],
    "never vary on their own": ["Log moves in which each column varies without the others."],
    "stops short at the end": [_END_STOPS],
    "may stop at a limit": [_END_STOPS],
    "meet a stop": [_END_STOPS],
    "depends on the action before": [_NOT_DISPLACEMENTS, _LOOK_ALIKE],
    "not in proportion": [_NOT_DISPLACEMENTS],
    "did not move as logged": [_MISREAD, _NOT_DISPLACEMENTS],
    "not seen to close": ["Log moves that go all the way round, several times."],
    "the log never goes round": [_EXPLORE],
    "the log shows no end": [_EXPLORE],
    "too few loops": [_EXPLORE],
    "states in doubt": [_EXPLORE],
    "Log more of them": [_EXPLORE],
    "has two outcomes": [_MISREAD, _LOOK_ALIKE, _IRREVERSIBLE],
    "a wall or a trap": [_THIN_WALLS, _MISREAD],
    "cannot be undone": [_IRREVERSIBLE, _LOOK_ALIKE],
    "look alike": [_LOOK_ALIKE],
    "Log more transitions": [_LOG_MORE],
    "too few of its states": [_LOG_MORE],
    "move in fewer than": [_LOG_MORE],
    "Log a policy": [_LOG_MORE],
}
_OTHERWISE = {
    "not-a-group": [_MISREAD, _LOOK_ALIKE],
    "inconclusive": [_LOG_MORE, "Check with `symfactor inspect` that the log was read as you meant."],
}


def next_steps(structure: Structure) -> list[str]:
    """Sentences, the likeliest to help first; none for a verified run. Code stands between backticks."""
    if structure.verdict == "verified" and not structure.hidden_state:
        return []
    if structure.explained and structure.hidden_state:
        return [
            "Use the model, from `symfactor.load`: `model.track` finds the state along a walk, and `model.route` plans "
            "from there."
        ]
    if has_exceptions(structure):
        allowed = "" if is_continuous(structure) else ", and `model.allowed` says which moves are blocked"
        return [
            "Use the model, from `symfactor.load`: `model.coordinates` gives positions, `model.predict` and "
            f"`model.plan` respect the exceptions{allowed}."
        ]
    if is_cut_off(structure):
        return ["Fit again with a longer --time-limit, or with none."]
    reasons = structure.reasons
    steps = [step for reason in reasons for phrase, some in BY_PHRASE.items() if phrase in reason for step in some]
    return list(dict.fromkeys(steps or _OTHERWISE[structure.verdict]))[:MOST_STEPS]
