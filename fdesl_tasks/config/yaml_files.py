"""Reads the YAML files that people edit, however their editor saved them."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from fdesl_tasks.common.text import encoding_of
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
