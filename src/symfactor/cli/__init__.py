"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import sys

import typer

from symfactor.cli.bench import bench
from symfactor.cli.collect import collect
from symfactor.cli.console import print_error
from symfactor.cli.evaluate import evaluate
from symfactor.cli.fit import fit
from symfactor.cli.inspect import inspect
from symfactor.cli.report import report
from symfactor.cli.show import show
from symfactor.cli.worlds import generate, worlds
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


app.command()(fit)
app.command()(show)
app.command()(inspect)
app.command()(collect)
app.command()(report)
app.command()(evaluate)
app.command()(worlds)
app.command()(generate)
app.command()(bench)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 when done, 2 on bad input or usage, 3 when a fit is not verified."""
    try:
        app(arguments, prog_name="symfactor")
    except (SymfactorError, OSError) as error:
        print_error(str(error))
        sys.exit(2)
