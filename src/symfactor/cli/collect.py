"""`symfactor collect` and `symfactor explore`: transitions from a Gymnasium environment."""

import ast
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from symfactor.cli.console import print_line, progress_display
from symfactor.data.notes import labelled
from symfactor.errors import InputError


def record(
    context: typer.Context,
    env_id: Annotated[str, typer.Argument(help="A Gymnasium id, module:Id-v0 or module:Class.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .npz file to write.")],
    steps: Annotated[int | None, typer.Option(help="The most transitions: 20,000, or fewer of large frames.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the environment and the policy.")] = 0,
    render: Annotated[bool, typer.Option("--render", help="Record rendered frames, not observations.")] = False,
    actions: Annotated[str | None, typer.Option(metavar="NUMBERS", help="Use only these actions, such as 0,1.")] = None,
    observations: Annotated[str | None, typer.Option(metavar="NAMES", help="Use only these fields of a Dict.")] = None,
    env_arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of the environment; may be repeated.")
    ] = None,
    wrapper: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:CLASS", help="A wrapper to put round it; may be repeated.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Both commands, which differ only in their policy."""
    import symfactor
    from symfactor.data.write import check_target, write_npz

    check_target(out, overwrite)
    # A user's module is looked for in the current folder too, as it would be by `python -m`.
    sys.path.append(str(Path.cwd()))
    subset, arguments = None if actions is None else _numbers(actions), dict(map(_argument, env_arg or ()))
    # Environments print banners, which are no results.
    with redirect_stdout(sys.stderr), progress_display() as progress:
        data = getattr(symfactor, context.info_name or "collect")(
            env_id,
            steps,
            seed=seed,
            render=render,
            actions=subset,
            observations=observations,
            env_kwargs=arguments,
            wrappers=wrapper or (),
            progress=progress,
        )
    for note in data.notes:
        print_line(labelled(note), stderr=True)
    write_npz(data, out, overwrite)
    print_line(f"Wrote {len(data):,} transitions with observations of shape {data.observation_shape} to {out}")


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--actions must be whole numbers, such as 0,1, not {text!r}.") from None


def _argument(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--env-arg must be NAME=VALUE, such as is_slippery=false, not {text!r}.")
    try:
        return name, ast.literal_eval(value.title() if value.lower() in ("true", "false", "none") else value)
    except (ValueError, SyntaxError):
        return name, value
