"""`symfactor evaluate`: the metrics of a saved run."""

from pathlib import Path
from typing import Annotated

import typer

from symfactor.cli.console import print_json, print_line
from symfactor.cli.sources import Source, with_source


@with_source
def evaluate(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.", show_default=False)],
    source: Source | None = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the samples that the metrics draw.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure a run, on its own source or another. Some metrics need true factors."""
    from symfactor import evaluation
    from symfactor.model import load

    result = evaluation.evaluate(load(directory), None if source is None else source.to_json(), seed)
    if as_json:
        print_json(result)
        return
    count, scale, notes = (result.pop(key) for key in ("transitions", "observation_scale", "notes"))
    print_line(f"Measured on {count:,} transitions" + (", with pixels on [0, 1]." if scale != 1 else "."))
    for name, value in result.items():
        rows = (
            {f"prediction_error, horizon {t}": v for t, v in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
        for title, number in rows.items():
            print_line(f"  {title:<32}{'none' if number is None else format(number, '.4g')}")
    for note in notes:
        print_line(f"Note: {note}")
