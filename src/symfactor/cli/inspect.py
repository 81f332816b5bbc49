"""`symfactor inspect`: what was read, without training."""

from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from symfactor.cli.console import print_json, print_line
from symfactor.cli.sources import Source, with_source

if TYPE_CHECKING:
    from symfactor.data.summary import Summary

MOST_ACTIONS_SHOWN = 40


@with_source
def inspect(
    source: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    whole: Annotated[bool, typer.Option("--all", help="Read all of a large table or set of episodes.")] = False,
) -> None:
    """Say what was read from a source, and what will make discovery hard."""
    from symfactor.data.read import read_start
    from symfactor.data.summary import summarise

    is_whole = whole or source.is_world
    summary = summarise(source.open()) if is_whole else summarise(*read_start(source.location, **source.options))
    if as_json:
        print_json(asdict(summary))
    else:
        _print_summary(summary)


def _print_summary(summary: "Summary") -> None:
    from symfactor.data.notes import listed

    low, high = summary.value_range
    is_whole = summary.transitions_read == summary.transitions
    print_line(f"{'' if is_whole else 'About '}{summary.transitions:,} transitions", style="bold")
    if not is_whole:
        print_line(f"  (counts and notes are from the first {summary.transitions_read:,}; --all reads the rest)")
    print_line(
        f"Observations: shape {tuple(summary.observation_shape)}, {summary.observation_dtype}, "
        f"from {low:.6g} to {high:.6g}, {summary.distinct_observations:,} distinct"
    )
    if summary.rows_examined < summary.transitions:
        print_line(f"  (values, repeats and warnings are from the first {summary.rows_examined:,} transitions only)")
    print_line(f"Actions: {len(summary.actions):,}, {summary.action_kind}")
    named = zip_longest(summary.actions[:MOST_ACTIONS_SHOWN], summary.action_names[:MOST_ACTIONS_SHOWN])
    shown = [f"{label!s:.40} {name:.40}" if name else f"{label!s:.40}" for label, name in named]
    for number, label in enumerate(shown):
        span = ", from {:.4g} to {:.4g}".format(*summary.action_ranges[number]) if summary.action_ranges else ""
        print_line(f"  {label:<{max(map(len, shown))}}  {summary.action_counts[number]:>9,} transitions{span}")
    if len(shown) < len(summary.actions):
        print_line(f"  and {len(summary.actions) - len(shown):,} more, which --json lists")
    for role, names in summary.fields.items():
        if names:
            print_line(
                f"{'Left out' if role == 'left_out' else 'Read as ' + role.replace('_', ' ')}: {listed(names, 20)}"
            )
    for note in summary.notes:
        print_line(f"Note: {note}")
    for warning in summary.warnings:
        print_line(f"Warning: {warning}", style="yellow")
