"""Reads and changes the `row_recipe` of an exported model, and nothing else in it."""

import json
from collections.abc import Mapping
from typing import Any

import onnx


def recipe_of(data: bytes) -> dict[str, Any]:
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(data).metadata_props}
    return dict(json.loads(metadata["row_recipe"]))


def with_recipe(data: bytes, changes: Mapping[str, Any]) -> bytes | None:
    """A change to None removes its key. Gives None if the recipe says all that already."""
    model = onnx.load_from_string(data)
    entry = next(entry for entry in model.metadata_props if entry.key == "row_recipe")
    recipe = json.loads(entry.value)
    if all(recipe.get(key) == value for key, value in changes.items()):
        return None
    kept = {key: value for key, value in recipe.items() if key not in changes}
    entry.value = json.dumps(kept | {key: value for key, value in changes.items() if value}, sort_keys=True)
    return bytes(model.SerializeToString(deterministic=True))
