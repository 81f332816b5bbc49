"""A structure in words: what its groups' names mean, its table, and its rules."""

import re
from dataclasses import dataclass, field

from symfactor.data.text import joined, large, listed, number, sentence, shown, spans, titled
from symfactor.structure import Factor, Label, Part, Structure, action_noun, group_name, is_continuous, quoted

IDENTITY, STATIC, OTHER_ACTIONS, NO_FACTOR = "does nothing", "static", "other actions", "no factor"
MOST_HEADINGS, MOST_VARIABLES = 8, 32
_NAMED = {
    "C1": "a single position",
    "C2": "a switch with 2 positions",
    "Z": "an axis with two ends",
    "Q8": "the 8 unit quaternions",
    "R": "a slider",
    "SO(2)": "a continuous dial",
    "SO(3)": "all rotations in space",
    "SE(2)": "a position and a heading in the plane",
}
_FAMILIES = {
    "C": "a dial with {:,} positions",
    "S": "all orderings of {:,} things",
    "A": "the even orderings of {:,} things",
    "D": "the turns and flips of a shape with {:,} corners",
}


@dataclass(frozen=True)
class Row:
    """A factor, one of its parts, or what lies outside the factors.

    Attributes:
        factor: the position in `Structure.factors`, for a factor or its part.
        sizes: by the title of their column.
        effects: for a part, what each of the `actions` adds to it. Those that add nothing are left out.
    """

    name: str
    dims: list[int]
    actions: list[Label]
    factor: int | None = None
    is_part: bool = False
    sizes: dict[str, str] = field(default_factory=dict)
    effects: list[str] = field(default_factory=list)


def in_words(found: Factor | Part) -> str:
    """As "a dial with 5 positions (C5)"."""
    name = group_name(found) if isinstance(found, Factor) else found.group
    return f"{meaning(found)} ({name[1:-1] if name[0] == '(' else name})" if found.group else meaning(found)


def meaning(found: Factor | Part) -> str:
    """As "a dial with 5 positions"."""
    name = found.group or ""
    if isinstance(found, Factor) and found.parts and name not in ("SE(2)", "SO(3)"):
        return _of_parts(found.parts)
    if found.limits:
        return "a joint with an end stop" if None in found.limits else "a joint with two end stops"
    if isinstance(found, Part) and name == "R" and found.name in ("x", "y"):
        return "a position on a line"
    if name in _NAMED:
        return _NAMED[name]
    if family := re.fullmatch(r"([CSAD])(\d+)", name):
        return _FAMILIES[family[1]].format(int(family[2]))
    if re.fullmatch(r"(C\d+|Z)(x(C\d+|Z))+", name):
        return f"{_kinds(name.split('x'))} that move together"
    if isinstance(found, Factor) and found.order:
        own = group_name(found)
        return own if own.startswith("a ") else f"a group of {large(found.order)} elements"
    if isinstance(found, Factor) and found.group_dimension:
        return f"a continuous group of dimension {found.group_dimension}"
    return "a group" if name else "an unidentified group"


def has_exceptions(structure: Structure) -> bool:
    """Whether this is a group with exceptions, which is a usable result although it is not `verified`."""
    return structure.explained and structure.verdict != "verified"


def static_name(structure: Structure) -> str:
    """On a map, jumps and other actions do move the dimensions that no factor moves."""
    return "which layer" if has_exceptions(structure) and not is_continuous(structure) else STATIC


def rows(structure: Structure) -> list[Row]:
    found = []
    for index, factor in enumerate(structure.factors):
        found.append(Row(in_words(factor), factor.dims, factor.actions, index, sizes=_sizes(factor)))
        for part in factor.parts:
            effects = {label: text for k, label in enumerate(factor.actions) if (text := _effect(part, k))}
            sizes = {"states": f"{part.states:,}" if part.states else "", "period": _periods([part.period])}
            sizes["range"] = _range(part.limits)
            name = f"{part.name}: {in_words(part)}"
            found.append(Row(name, part.dims, list(effects), index, True, sizes, list(effects.values())))
    for variable in structure.variables[:MOST_VARIABLES]:
        name, sizes = f"{shown(variable.name)}: a variable", {"states": f"{len(variable.values):,}"}
        found.append(Row(name, [], variable.actions, sizes=sizes))
    rest = [
        Row(OTHER_ACTIONS, [], structure.exceptions.other_actions),
        Row(IDENTITY, [], structure.identity_actions),
        Row(static_name(structure), structure.static_dims, []),
    ]
    return found + [row for row in rest if row.actions or row.dims]


def size_titles(table: list[Row]) -> list[str]:
    """The columns of sizes that say something."""
    titles = [
        title for title in ("order", "states", "period", "bias", "range") if any(row.sizes.get(title) for row in table)
    ]
    repeats = all(row.sizes.get("states", "") in ("", row.sizes.get("order")) for row in table)
    return [title for title in titles if not (title == "states" and repeats)]


def cells(structure: Structure) -> list[list[str]]:
    """The table as text, its titles first; nothing if it has no rows."""
    table, noun = rows(structure), action_noun(structure)
    titles = size_titles(table)
    lines = [["factor", *titles, "latent dims", f"{noun}s"]] if table else []
    for row in table:
        sizes = [row.sizes.get(title, "") for title in titles]
        lines.append(["  " * row.is_part + row.name, *sizes, spans(row.dims), _moves(row, noun)])
    return lines


def legend(structure: Structure) -> list[str]:
    """Sentences for the rows that do not explain themselves."""
    parts = [part for factor in structure.factors for part in factor.parts]
    adds = "what one unit of each column adds" if is_continuous(structure) else "the steps that each action adds"
    static = "No factor moves the static dimensions."
    if static_name(structure) != STATIC:
        static = (
            "Layers are copies of the map, such as with a door shut and open. Only the exceptions change the layer."
        )
    sentences = {
        f"The indented rows are the factor's parts, with {adds}.": parts,
        "Steps between slashes are for heading 0, 1 and so on.": any(part.steps_by_heading for part in parts),
        "The steps in x and y are those at heading 0, and turn with the heading.": any(
            f.group == "SE(2)" and f.parts for f in structure.factors
        ),
        "A column's gain is a full turn over its period. Its bias is what it reads in a step that moves nothing.": any(
            factor.biases for factor in structure.factors
        ),
        "Other actions belong to no group, and are kept as a table or as rules.": structure.exceptions.other_actions,
        static: structure.static_dims,
    }
    return [text for text, applies in sentences.items() if applies]


def rules_of(structure: Structure) -> list[str]:
    """A sentence for each factor's actions, and then those on the variables."""
    noun, names, found = action_noun(structure), iter(structure.coordinate_names), []
    clauses = {"is blocked": structure.exceptions.blocked, "jumps": structure.exceptions.jumps}
    unless = joined([clause for clause, count in clauses.items() if count], "or")

    def subject(actions: list[Label]) -> str:
        return f"{noun}{'s' * (len(actions) > 1)} {quoted(actions, 40)}"

    for factor in structure.factors:
        moved = joined([next(names) for _ in range(len(factor.parts) or factor.group_dimension or 1)])
        verb = "move" if len(factor.actions) > 1 else "moves"
        ending = f", except where a move {unless}" if unless else ""
        found.append(sentence(f"{subject(factor.actions)} {verb} {moved}: {in_words(factor)}{ending}"))
    if idle := structure.identity_actions:
        found.append(sentence(f"{subject(idle)} {'do' if len(idle) > 1 else 'does'} nothing"))
    return [*found, *structure.rules]


def period_in_words(period: float | None) -> str:
    return number(period, 5) if period else "none"


def _moves(row: Row, noun: str) -> str:
    """The actions; for a part, gathered by what they add, as "+1 by e, ne; -1 by w"."""
    # Beside a part's steps, a bare number would be taken for another.
    names = [titled(label, noun) if row.is_part else shown(label) for label in row.actions]
    labels = [f"({name})" if "," in name else name for name in names]
    by_effect: dict[str, list[str]] = {effect: [] for effect in row.effects}
    for label, effect in zip(labels, row.effects, strict=False):
        by_effect[effect].append(label)
    return "; ".join(f"{effect} by {listed(some)}" for effect, some in by_effect.items()) or listed(labels)


def _sizes(factor: Factor) -> dict[str, str]:
    return {
        "order": large(factor.order) if factor.order else "",
        "states": large(factor.states) if factor.states else "",
        "period": "" if factor.parts else _periods(factor.periods),
        "bias": ", ".join(number(bias, 5) for bias in factor.biases),
        "range": _range(factor.limits),
    }


def _periods(periods: list[float | None]) -> str:
    return ", ".join(map(period_in_words, periods)) if any(periods) else ""


def _range(limits: list[float | None]) -> str:
    """As "0 to 3", or "from 0" with one stop."""
    low, high = (None if end is None else number(end, 4) for end in limits or [None, None])
    return f"{low} to {high}" if low and high else f"from {low}" if low else f"up to {high}" if high else ""


def _effect(part: Part, action: int) -> str:
    """What the factor's action adds to the part: "+1", or "+1/0/-1/0" by heading; empty for nothing."""
    steps = [float(by_action[action]) for by_action in part.steps_by_heading] or part.steps[action : action + 1]
    if part.states and part.group == f"C{part.states}":
        # Three steps round a dial of four are one step back.
        steps = [step - part.states * (2 * step > part.states) for step in steps]
    signed = [("+" if step > 0 else "") + (str(int(step)) if part.states else number(step)) for step in steps]
    if len(set(signed)) > 1:
        return "/".join(signed[:MOST_HEADINGS]) + "/…" * (len(signed) > MOST_HEADINGS)
    return signed[0] if any(steps) else ""


def _of_parts(parts: list[Part]) -> str:
    if driven := [part.group for part in parts if part.steps_by_heading]:
        others = [part.group for part in parts if not part.steps_by_heading and part.name != "heading"]
        return f"a heading that steers {_kinds(driven)}" + (f", with {_kinds(others)}" if others else "")
    return f"{_kinds([part.group for part in parts])} that move together"


def _kinds(groups: list[str]) -> str:
    """As "2 axes and a dial"."""
    kinds = [{"Z": ("an axis", "axes"), "R": ("a slider", "sliders")}.get(name, ("a dial", "dials")) for name in groups]
    counts = {kind: kinds.count(kind) for kind in kinds}
    return joined([one if count == 1 else f"{count} {many}" for (one, many), count in counts.items()])
