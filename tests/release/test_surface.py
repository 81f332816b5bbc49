"""What the manual of 0.1.0 showed is still there: import paths, signatures, attributes, commands and flags."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
import torch
from release.surface import commands, parameters

import symfactor
from symfactor import methods, worlds
from symfactor.recipes.paper import preset
from symfactor.structure import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = json.loads((FIXTURES / "surface-0.1.0.json").read_bytes())


@pytest.mark.parametrize("module", RELEASED["exports"])
def test_a_module_still_exports_its_names(module):
    names, module = RELEASED["exports"][module], import_module(module)
    assert [name for name in names if name not in module.__all__ or not hasattr(module, name)] == []


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_name_can_still_be_imported(name):
    resolve_name(name)


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_signature_has_only_gained_optional_parameters(name):
    released, now = RELEASED["signatures"][name], parameters(resolve_name(name))
    # This default is the version that is written, so it rises with the format.
    released = [[*p[:2], repr(FORMAT_VERSION)] if p[0] == "format_version" else p for p in released]
    known = {parameter[0] for parameter in released}
    assert [parameter for parameter in now if parameter[0] in known] == released
    assert [p for p in now if p[0] not in known and len(p) == 2 and not p[1].startswith("VAR_")] == []
    by_position = [parameter for parameter in released if "POSITIONAL" in parameter[1]]
    assert now[: len(by_position)] == by_position


@pytest.mark.parametrize("name", RELEASED["bases"])
def test_an_error_is_still_caught_by_its_bases(name):
    assert [base for base in RELEASED["bases"][name] if not issubclass(resolve_name(name), resolve_name(base))] == []


@pytest.fixture(scope="module")
def objects():
    """One of each thing whose attributes the manual shows."""
    world, batches = worlds.make("one-way"), []

    class Probe(methods.Method):
        def __init__(self, setup, weight=None):
            super().__init__(setup, weight)
            self.codec = setup.networks(setup.width)

        def losses(self, batch, progress):
            batches.append(batch)
            return {"reconstruction": self.reconstruction(self.encode(batch.frames), batch.frames)}

    with torch.random.fork_rng(devices=[]):
        fitted = methods.fit_method(Probe, world.transitions(), steps=2)
    model = symfactor.load(FIXTURES / "format-1" / "table")
    return {
        "data": world.transitions(),
        "model": model,
        "structure": model.structure,
        "factor": model.structure.factors[0],
        "fitted": fitted,
        "method": fitted.method,
        "setup": fitted.method.setup,
        "told": fitted.method.setup.told,
        "schedule": fitted.method.schedule(10),
        "batch": batches[0],
        "world": world,
        "truth": world.truth,
        "true factor": world.truth.factors[0],
        "log": world.log(),
    }


@pytest.mark.parametrize("name", RELEASED["attributes"])
def test_an_object_still_has_its_attributes(objects, name):
    assert [attribute for attribute in RELEASED["attributes"][name] if not hasattr(objects[name], attribute)] == []


def test_read_still_takes_its_options(tmp_path):
    (tmp_path / "log.csv").write_text("x,action\n0,turn\n1,turn\n0,\n")
    assert len(symfactor.read(tmp_path / "log.csv", **RELEASED["read_options"])) == 2


@pytest.mark.parametrize("name", RELEASED["presets"])
def test_a_preset_keeps_its_settings(name):
    released = RELEASED["presets"][name]
    assert {setting: getattr(preset(name), setting) for setting in released} == released


def test_worlds_and_methods_keep_their_names():
    assert [name for name in RELEASED["worlds"] if not worlds.is_world(name)] == []
    assert [name for name in RELEASED["methods"] if not inspect.isclass(methods.find_method(name))] == []


@pytest.mark.parametrize("name", RELEASED["choices"])
def test_a_command_still_offers_its_suites_recipes_and_devices(name, command):
    words = re.findall(r"[\w-]+", command(name, "--help").out)
    assert [choice for choice in RELEASED["choices"][name] if choice not in words] == []


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_has_only_gained_optional_flags(name):
    released, now = RELEASED["commands"][name], commands()[name]
    assert now["arguments"][: len(released["arguments"])] == released["arguments"]
    assert {flag: now["options"].get(flag) for flag in released["options"]} == released["options"]
    added = [option for flag, option in now["options"].items() if flag not in released["options"]]
    assert not any(option.get("required") for option in [*added, *now["arguments"][len(released["arguments"]) :]])
