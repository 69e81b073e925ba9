"""Finds and checks `fdesl.yaml`, and words its faults."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fdesl_tasks.config.base import Settings
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.config.kinds import added_keys
from fdesl_tasks.config.project import Config
from fdesl_tasks.config.yaml_files import read_yaml
from fdesl_tasks.errors import ConfigError


def load_config(path: Path | str | None = None) -> Config:
    """Reads the given file, else the one in `FDESL_CONFIG`, else `fdesl.yaml` in the working folder."""
    file = Path(path or os.environ.get("FDESL_CONFIG") or "fdesl.yaml")
    if not file.is_file():
        raise ConfigError(
            f"There is no settings file at {file.absolute()}. Name one with --config or FDESL_CONFIG."
        )
    document = read_yaml(file)
    if not isinstance(document, dict):
        raise ConfigError(f"{file} must hold the keys `store` and `streams`.")
    try:
        return Config.model_validate(document).read_from(file)
    except ValidationError as error:
        faults = "".join(f"\n  {_describe(fault, Config)}" for fault in error.errors())
        raise ConfigError(f"{file} cannot be used:{faults}") from None


def input_settings(**flags: Any) -> InputSettings:
    """Reading settings from a command's flags."""
    try:
        return InputSettings.model_validate(flags)
    except ValidationError as error:
        raise ConfigError(" ".join(_describe(fault, InputSettings) for fault in error.errors())) from None


def _describe(fault: ErrorDetails, root: type[Settings]) -> str:
    *parents, key = (str(part) for part in fault["loc"] or ("settings",) if part != "kind_settings")
    place = ".".join([*parents, key])
    match fault["type"]:
        case "extra_forbidden":
            return f"{place}: unknown key. {_suggest(key, parents, root)}"
        case "missing":
            return f"{place}: this key is needed."
        case "value_error":
            return f"{place}: {fault['ctx']['error']}."
        case "model_type" | "dict_type":
            return f"{place}: needs keys of its own, indented below it."
        case "date_from_datetime_parsing" | "datetime_from_date_parsing":
            return f"{place}: write the day as 2026-03-01, not {fault['input']!r}."
        case _:
            return f"{place}: {fault['msg']}, not {fault['input']!r}."


def _suggest(key: str, parents: list[str], root: type[Settings]) -> str:
    schema = root.model_json_schema()

    def resolved(node: dict[str, Any]) -> dict[str, Any]:
        node = node.get("anyOf", [node])[0]
        return dict(schema["$defs"][node["$ref"].rpartition("/")[2]]) if "$ref" in node else node

    group = schema
    for part in parents:
        inner = group.get("properties", {}).get(part) or group.get("additionalProperties")
        group = resolved(inner or group.get("items", {}))
    keys = dict(group.get("properties", {}))
    if keys.pop("kind_settings", None):
        keys |= {name: {} for name in sorted(added_keys)}
    if close := get_close_matches(key.strip().lower(), keys, n=1):
        return f"Did you mean {close[0]!r}?"
    for name, inner in keys.items():
        if key in resolved(inner).get("properties", {}):
            return f"Did you mean {key!r} under {name!r}?"
    return f"The keys here are: {', '.join(keys)}."
