"""What `--help` shows, and what it loads."""

import re
import subprocess
import sys

import pytest

from symfactor.cli import app

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_a_flag_is_shown_without_a_value(command, name):
    status, out, _ = command(*name.split(), "--help")
    text = re.sub(r"\x1b\[[\d;]*m", "", out)
    assert status == 0 and "bool" not in text.lower()
    assert re.search(r"--help +Show", text)


def test_help_loads_no_heavy_library():
    arguments = [sys.executable, "-X", "importtime", "-m", "symfactor", "fit", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert not {"torch", "scipy"} & {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
