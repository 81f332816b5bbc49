"""The public surface as plain data, in the form of `fixtures/surface-0.1.0.json`."""

import inspect

import typer.main

from symfactor.cli import app


def parameters(function):
    """Each parameter as [name, kind], with its default if it has one."""
    return [
        [p.name, p.kind.name, *([] if p.default is p.empty else [_default(p.default)])]
        for p in inspect.signature(function).parameters.values()
    ]


def commands():
    """For each command, its arguments in order and its options by flag."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = {flag: _described(p) for p in command.params if p not in arguments for flag in p.opts}
        found[name] = {"arguments": [_described(p) for p in arguments], "options": options}
    return found


def _default(value):
    """An object stands for its class alone: its `repr` may hold an address, or fields added since."""
    return repr(value) if isinstance(value, str | int | float | tuple | None) else f"a {type(value).__name__}"


def _described(parameter):
    default = getattr(parameter.default, "value", parameter.default)
    described = {
        "required": parameter.required,
        "flag": getattr(parameter, "is_flag", False),
        "repeats": parameter.multiple,
        "default": default,
    }
    return {key: value for key, value in described.items() if value is not None and value is not False}
