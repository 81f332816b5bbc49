"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import sys

import typer

from symfactor.cli.console import print_error
from symfactor.errors import SymfactorError

app = typer.Typer(
    help="Find the symmetry groups in an agent's transitions, and learn a latent space with one block a group.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _commands() -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 when done, 2 on bad input or usage, 3 when a fit is not verified."""
    try:
        app(arguments, prog_name="symfactor")
    except (SymfactorError, OSError) as error:
        print_error(str(error))
        sys.exit(2)
