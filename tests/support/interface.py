"""Lists what programs may rely on. `python -m tests.support.interface FILE` writes a release's list."""

import importlib
import inspect
import json
import sys
from pathlib import Path

import typer


def _parameters(function):
    return [
        f"{'*' if found.kind == found.KEYWORD_ONLY else place}:{name}"
        + ("" if found.default is found.empty else f"={found.default!r}")
        for place, (name, found) in enumerate(inspect.signature(function).parameters.items())
    ]


def python_names():
    modules = [importlib.import_module(f"fdesl_tasks{name}") for name in ("", ".learning", ".errors")]
    things = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in getattr(module, "__all__", None)
        or [name for name in vars(module) if name.endswith("Error")]
    }
    factory = "fdesl_tasks.orchestration.factory"
    things[f"{factory}.build_dags"] = importlib.import_module(factory).build_dags
    names = {}
    for name, thing in things.items():
        if isinstance(thing, dict):
            names[name] = list(thing)
        elif isinstance(thing, type) and issubclass(thing, Exception):
            names[name] = [base.__name__ for base in thing.__mro__[1:-3]]
        else:
            names[name] = _parameters(thing)
            for method, body in inspect.getmembers(thing, inspect.isfunction):
                if not method.startswith("_") and body.__module__.startswith("fdesl_tasks"):
                    names[f"{name}.{method}"] = _parameters(body)
    return names


def commands():
    from fdesl_tasks.cli import app

    return {
        name: [flag for found in command.params for flag in (*found.opts, *found.secondary_opts)]
        for name, command in typer.main.get_command(app).commands.items()
    }


def routes():
    from fdesl_tasks.orchestration.plugin.routes import app

    return [route.path for route in app.routes]


def settings():
    """Every setting with its default."""
    from fdesl_tasks.config import Config

    stream = {"kind": "rfid", "input": "{day}/", "training": {"kubernetes": {"tolerations": [{}]}}}
    return Config(store="store", streams={"dock": stream}).model_dump(mode="json")


def interface():
    return {"python": python_names(), "commands": commands(), "routes": routes(), "settings": settings()}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(interface(), indent=1))
