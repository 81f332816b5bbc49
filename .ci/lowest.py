"""Write each requirement that pyproject.toml declares for users, pinned to its lower bound."""

import re
import sys
import tomllib
from pathlib import Path

declared = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
requirements = [*declared["build-system"]["requires"], *declared["project"]["dependencies"]]
for extra, members in declared["project"]["optional-dependencies"].items():
    if extra not in ("all", "dev"):
        requirements += members

for requirement in requirements:
    if not (bound := re.match(r"(.+?)>=([\w.]+)", requirement)):
        sys.exit(f"pyproject.toml gives no lower bound for {requirement}.")
    sys.stdout.write(f"{bound[1]}=={bound[2]}\n")
