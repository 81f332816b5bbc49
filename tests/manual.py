"""The manual's pages, and how their examples are run."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_examples(page, folder, monkeypatch):
    """Run the page's `python` and `sh` blocks in order, in one namespace."""
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        language, code = example.groups()
        lines_above = text.count("\n", 0, example.start(2))
        if language == "python":
            # Padded, so that a traceback gives the page's own line numbers.
            exec(compile("\n" * lines_above + code, page, "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{page.name}, line {lines_above}:\n{done.stdout}{done.stderr}"
