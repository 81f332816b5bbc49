"""`symfactor plan`: the actions from one observation or row of coordinates to another."""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from symfactor.cli.console import print_json, print_line
from symfactor.cli.fit import NO_RESULT
from symfactor.cli.sources import Source, with_source
from symfactor.errors import InputError, UnreachableGoalError

if TYPE_CHECKING:
    from symfactor.data.transitions import Transitions
    from symfactor.model import Model

_FORMS = "An observation, or coordinates as a list or by name, in JSON."


class End(NamedTuple):
    """An observation or a test of observations, or else a row of coordinates."""

    value: Any
    is_observation: bool


@with_source
def plan(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.", show_default=False)],
    start: Annotated[str | None, typer.Option("--from", metavar="JSON", help=_FORMS)] = None,
    goal: Annotated[str | None, typer.Option("--to", metavar="JSON", help=f"{_FORMS} null is any value.")] = None,
    from_row: Annotated[int | None, typer.Option(metavar="N", help="Start at this row of --source, from 0.")] = None,
    to_row: Annotated[int | None, typer.Option(metavar="N", help="Go to this row's observation.")] = None,
    source: Source | None = None,
    guess: Annotated[bool, typer.Option("--guess", help="Allow a plan that may not arrive.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the list of actions, and nothing else.")] = False,
) -> None:
    """Print a shortest plan that is sure to arrive. Exits with 3 if there is none."""
    import numpy as np

    from symfactor.model import load

    for flag, text, row in (("--from", start, from_row), ("--to", goal, to_row)):
        if (text is None) == (row is None) or (row is not None and source is None):
            raise InputError(f"Give either {flag} JSON, or {flag}-row N with --source.")
    model = load(directory)
    log = source.open_for(model) if source else None
    first, last = _end(model, "--from", start, log, from_row), _end(model, "--to", goal, log, to_row)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            steps = _planned(model, first, last, guess)
        except UnreachableGoalError as error:
            print_line(str(error).replace("pass guess=True", "give --guess"), stderr=True)
            raise typer.Exit(NO_RESULT) from None
        finally:
            for warning in caught:
                print_line(f"Warning: {warning.message}", stderr=True)
    steps = [np.asarray(step).tolist() for step in steps]
    if as_json:
        print_json(steps)
        return
    meanings = dict(zip(model.actions, model.record.config.get("action_names") or [], strict=False))
    print_line(f"A plan of {len(steps):,} step{'s' * (len(steps) != 1)}{':' if steps else '.'}", stderr=True)
    for step in steps:
        name = "" if model.continuous else meanings.get(step, "")
        print_line(f"{step} ({name})" if name else step)


def _planned(model: "Model", start: End, goal: End, guess: bool) -> list[Any]:
    if start.is_observation and goal.is_observation:
        return model.plan(start.value, goal.value, guess)

    if callable(goal.value):
        raise InputError("A goal of some columns needs an observation as the start.")

    def coordinates(end: End) -> Any:
        row = model.coordinates(model.forms.one(end.value, "the observation"))[0] if end.is_observation else end.value
        if end.is_observation and not (row == row if model.continuous else row >= 0).all():
            raise UnreachableGoalError.unknown("the observation does not show a state that the model knows")
        return row

    # A grid's layout is in the observation alone. But `route` would take one as long as the coordinates for those.
    keeps_start = start.is_observation and not model.continuous and model.forms.shape != (len(model.coordinate_names),)
    return model.route(start.value if keeps_start else coordinates(start), coordinates(goal), guess)


def _end(model: "Model", flag: str, text: str | None, log: "Transitions | None", row: int | None) -> End:
    if text is not None:
        return _parsed(model, flag, text)
    assert log is not None
    if row is None or row not in range(len(log)):
        raise InputError(f"{flag}-row must be from 0 to {len(log) - 1:,}, not {row}.")
    if not (model.structure.hidden_state and model.structure.explained):
        return End(log.observations[row : row + 1][0], is_observation=True)
    from symfactor.following import readings

    *_, (_, reading, _) = readings(model, log, range(max(0, row - 10_000), row + 1))
    if not reading.is_familiar[-1]:
        raise InputError(f"The rows up to {row} do not settle the state. Give a later {flag}-row.")
    return End(model.locate(reading)[-1], is_observation=False)


def _parsed(model: "Model", flag: str, text: str) -> End:
    """What could be either is an observation."""
    import numpy as np

    try:
        value, names = json.loads(text), model.coordinate_names
    except (ValueError, RecursionError) as error:
        raise InputError(f"{flag} is no JSON ({error}). Give, say, 17, '[2, 3]' or '{{\"x\": 2}}'.") from None
    try:
        model.sized_for(value).forms.one(value, flag)
    except InputError as error:
        if wanted := _some_columns(model, value):
            if flag == "--from" or model.continuous:
                raise InputError(f"{flag} gives only some columns of an observation. Give them all.") from None
            return End(lambda frames: np.isclose(frames[:, list(wanted)], [*wanted.values()], atol=1e-3).all(1), True)
        if isinstance(value, dict) and value and value.keys() <= set(names):
            return End([value.get(name) for name in names], is_observation=False)
        if isinstance(value, list) and len(value) == len(names):
            return End(value, is_observation=False)
        raise InputError(f"{error} Or give coordinates: {json.dumps(names, ensure_ascii=False)}.") from None
    return End(value, is_observation=True)


def _some_columns(model: "Model", value: Any) -> dict[int, float]:
    """By position, the columns that a vector with nulls, or some of its names, gives values."""
    names, shape = model.record.config.get("column_names") or [], model.forms.shape
    if isinstance(value, dict) and value.keys() <= set(names):
        value = [value.get(name) for name in names]
    is_vector = isinstance(value, list) and (len(value),) == shape
    if not is_vector or not all(item is None or isinstance(item, int | float) for item in value):
        return {}
    return {column: item for column, item in enumerate(value) if item is not None}
