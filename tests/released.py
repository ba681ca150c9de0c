"""Describes the public interface: names, signatures, settings and flags.

`python -m tests.released > tests/stored/released-N.json` records it for a release. To record an
earlier one, run this file with that tree on PYTHONPATH.
"""

import inspect
import json
import pkgutil

import click
import pydantic

import tfddpg
from tfddpg.cli.main import cli

#: What the manual and the examples use beside `tfddpg.__all__`.
ALSO = [
    "tfddpg.cli.main:main",
    "tfddpg.envs.battery:Battery",
    "tfddpg.envs.battery:HOURS",
    "tfddpg.envs.builtin:TASKS",
    "tfddpg.envs.households:Households",
    *(f"tfddpg.search:{name}" for name in tfddpg.search.__all__),
]
#: A class's members count if they are written in one of these packages.
OFFERED = ("tfddpg.ports.classes", "tfddpg.envs", "tfddpg.search")


def parameters(function):
    """Each one's name, kind, and default as text, or None if it has none."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default).split(" at 0x")[0]]
        for p in inspect.signature(function).parameters.values()
    ]


def members(kind):
    found = {}
    for owner in reversed(kind.__mro__):
        for name in vars(owner) if owner.__module__.startswith(OFFERED) else ():
            if not name.startswith("_") or name == "__call__":
                member = getattr(kind, name)
                found[name] = parameters(member) if inspect.isroutine(member) else None
    return found


def describe(thing):
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return {}
    if inspect.isclass(thing) and issubclass(thing, pydantic.BaseModel):
        return {"settings": {n: repr(field.default) for n, field in thing.model_fields.items()}}
    if inspect.isclass(thing):
        return {"parameters": parameters(thing.__init__), "members": members(thing)}
    return {"parameters": parameters(thing)}


def flags(command):
    """The names of a command's flags, and each argument's place with whether it must be given."""
    options = [flag for p in command.params if isinstance(p, click.Option) for flag in p.opts]
    arguments = [p.required for p in command.params if isinstance(p, click.Argument)]
    required = [p.opts[0] for p in command.params if isinstance(p, click.Option) and p.required]
    return {"flags": options, "arguments": arguments, "required": required}


def interface():
    names = [f"tfddpg:{name}" for name in tfddpg.__all__] + ALSO
    return {
        "names": {name: describe(pkgutil.resolve_name(name)) for name in names},
        "commands": {name: flags(command) for name, command in cli.commands.items()},
    }


if __name__ == "__main__":
    print(json.dumps(interface(), separators=(",", ":")).replace('},"tfddpg', '},\n"tfddpg'))
