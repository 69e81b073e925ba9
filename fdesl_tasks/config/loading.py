"""Reads the YAML files that people edit. Finds and checks `fdesl.yaml`, and words its faults."""

import os
import re
from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fdesl_tasks.common.text import encoding_of
from fdesl_tasks.config.base import Settings
from fdesl_tasks.config.inputs import InputSettings, added_keys
from fdesl_tasks.config.project import Config
from fdesl_tasks.errors import ConfigError

# No-break spaces in the indentation or after a key, as text pasted from a web page has them.
_PASTED_SPACES = re.compile(r"(?:^|(?<=[:,]))[ \xa0]+", re.MULTILINE)


class _Loader(yaml.CSafeLoader):
    """Keys are always text, so a stream may be called `007` or `on`, and none may come twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} comes twice", key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        """An id such as 007 or 12:30 stays as it was typed, where YAML would count in eights or sixties."""
        return node.value if re.fullmatch(r"0\d+|.*:.*", node.value) else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def read_yaml(path: Path) -> Any:
    try:
        raw = path.read_bytes()
        text = _PASTED_SPACES.sub(lambda found: " " * len(found[0]), raw.decode(encoding_of(raw) or "utf-8"))
        return yaml.load(text, _Loader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = "\t" in "".join(text.splitlines()[line : line + 1])
        hint = "Indent with spaces, not tabs." if tabs else "Check the indentation and the quotes."
        raise ConfigError(f"{path}, line {line + 1}: {error.problem}. {hint}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None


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
