"""A model's one self-contained ONNX file: writing it, checking it, and changing its `row_recipe`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from fdesl_tasks.errors import ModelError
from fdesl_tasks.model.blend import Blend
from fdesl_tasks.model.blend_graph import add_bounds, add_prediction
from fdesl_tasks.model.blueprint import Corrector, Mixture, Words
from fdesl_tasks.model.categories import RULE, word_code
from fdesl_tasks.model.graph import Graph, add_context, add_indicators, add_probabilities
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Persistence, Sequences
from fdesl_tasks.model.target import NUMBER_OUTPUTS, NumberTarget, Target

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
TOLERANCE = 1e-3
"""Sums of float32 in another order differ by about 1e-6, and a wrong graph by tenths."""


def to_onnx_bytes(
    mixture: Mixture,
    feature_names: Sequence[str],
    classes: Sequence[object],
    row_recipe: Mapping[str, Any] | None = None,
    corrector: Corrector | None = None,
    words: Words | None = None,
    persistence: Persistence | None = None,
) -> bytes:
    """Gives a graph from `features` [rows, columns] to `probabilities` [rows, classes] and `label` [rows]."""
    graph, categories = _begun(feature_names, words, persistence)
    add_probabilities(graph, mixture, corrector)
    return _checked(assemble(graph, feature_names, classes, row_recipe, categories, persistence=persistence))


def number_to_onnx_bytes(
    blend: Blend,
    feature_names: Sequence[str],
    target: NumberTarget,
    row_recipe: Mapping[str, Any] | None,
    words: Words | None,
    persistence: Persistence | None,
) -> bytes:
    """Gives a graph from `features` [rows, columns] to `prediction`, `low` and `high`, each [rows]."""
    graph, categories = _begun(feature_names, words, persistence)
    add_bounds(graph, *add_prediction(graph, blend))
    return _checked(assemble(graph, feature_names, target, row_recipe, categories, persistence=persistence))


def _begun(
    feature_names: Sequence[str], words: Words | None, persistence: Persistence | None
) -> tuple[Graph, list[str]]:
    """A graph that has all its readings, and the names of the columns of words."""
    graph = Graph(len(feature_names))
    if persistence is not None:
        add_context(graph, persistence.sources)
    if words is None:
        return graph, []
    add_indicators(graph, words)
    return graph, [feature_names[at] for at in words.categories]


def _checked(onnx_bytes: bytes) -> bytes:
    onnx.checker.check_model(onnx_bytes)
    return onnx_bytes


def assemble(
    graph: Graph,
    feature_names: Sequence[str],
    target: Sequence[object] | NumberTarget,
    row_recipe: Mapping[str, Any] | None,
    categories: Sequence[str],
    opsets: Mapping[str, int] | None = None,
    persistence: Persistence | None = None,
) -> bytes:
    """Finishes a graph with the metadata that says how to feed and read it.

    It must make `probabilities` if the `target` is a list of classes, and else a number's three outputs.
    """
    metadata = {
        "format_version": FORMAT_VERSION,
        "feature_names": list(feature_names),
        "row_recipe": dict(row_recipe or {}),
    }
    if isinstance(target, NumberTarget):
        outputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows"]) for name in NUMBER_OUTPUTS
        ]
        metadata |= {"classes": [], "number": {key: x for key, x in asdict(target).items() if key != "unit"}}
    else:
        graph.node("ArgMax", "probabilities", output="label", axis=1, keepdims=0)
        outputs = [
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", len(target)]),
            helper.make_tensor_value_info("label", TensorProto.INT64, ["rows"]),
        ]
        metadata["classes"] = list(target)
    if categories:
        metadata |= {"categories": list(categories), "category_encoding": RULE}
    if persistence is not None:
        metadata["history"] = persistence.described()
    model = graph.model(outputs, opsets)
    helper.set_model_props(model, {key: json.dumps(value, sort_keys=True) for key, value in metadata.items()})
    return bytes(model.SerializeToString(deterministic=True))


def difference_of(found: NDArray[np.floating], expected: NDArray[np.floating], target: Target) -> float:
    """The largest gap in probability or, for a number, in spreads and beyond float32's own rounding."""
    gaps = np.abs(found - expected)
    if isinstance(target, NumberTarget):
        gaps = np.maximum(gaps - 4 * np.spacing(np.abs(expected, dtype=np.float32)), 0) / target.spread
    return float(gaps.max())


def check_parity(
    onnx_bytes: bytes,
    rows: "pd.DataFrame",
    expected: NDArray[np.floating],
    device: str = "cpu",
    sequences: Sequences | None = None,
) -> float:
    """Gives the largest difference between the file's answers on `rows` and the expected ones.

    Probabilities are compared and labels are not, since rounding may flip a row that lies on a boundary.

    Raises:
        ModelError: If the difference passes `TOLERANCE`, in the batch or for its first row alone.
    """
    if not len(rows):
        raise ModelError("The exported model cannot be checked on no rows. Pass at least one.")
    scorer = Scorer(onnx_bytes, device)
    named = rows.rename(columns=str).reindex(columns=scorer.feature_names)
    for name in scorer.categories:
        named[name] = named[name].astype(object).map(word_code, na_action="ignore")
    features = named.to_numpy(np.float32, na_value=np.nan)
    followed = sequences if scorer.persistence else None
    batch = scorer.follow(features.__getitem__, followed) if followed else scorer.answers(features)
    if batch.shape != expected.shape:
        raise ModelError(
            f"The exported model gives shape {batch.shape}, not {expected.shape}. It must not be published."
        )
    among_others = scorer.answers(features[:2])[:1] if followed else expected[:1]
    found = np.vstack([batch, scorer.answers(features[:1])])
    difference = difference_of(found, np.vstack([expected, among_others]), scorer.target)
    if not difference <= TOLERANCE:  # Also true of NaN.
        raise ModelError(
            f"The exported model differs from the trained one by {difference:.2g}, "
            f"past the tolerance of {TOLERANCE:g}. It must not be published."
        )
    return difference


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
