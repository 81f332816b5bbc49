"""The package's shape: no import cycles, and no torch where nothing is trained."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("symfactor", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {"symfactor"} for module in graph.modules}
    assert len(imports) > 100
    graphlib.TopologicalSorter(imports).prepare()


def test_a_fit_that_trains_nothing_never_imports_torch(tmp_path):
    script = Path(__file__).with_name("without_torch.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.split() == [
        "finite",
        "finite",
        "finite",
        "lattice",
        "lattice",
        "pieces",
        "continuous",
        "lattice",
    ]
