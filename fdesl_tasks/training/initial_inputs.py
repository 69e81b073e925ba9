"""Decides which of a stream's features feeds each column of the user's own model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from scipy.optimize import linear_sum_assignment

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import ModelError
from fdesl_tasks.kinds import Kind
from fdesl_tasks.model.foreign import ForeignModel, centres
from fdesl_tasks.rows.tables import Rows, feature_names, matrix

# Numbers that name things are seldom larger, and a word's code nearly always is.
_LARGEST_NAME = 10_000
_LIST_THEM = "List the features in the order of its training under `initial_model_features`."


@dataclass(frozen=True)
class Inputs:
    features: list[str]
    assumptions: list[str]
    """Sentences for the user to check."""


def match_inputs(
    model: ForeignModel,
    listed: Sequence[str],
    kind: Kind,
    rows: Rows,
    file_order: Callable[[], list[str] | None],
) -> Inputs:
    """By the names that the settings list, else by the model's own, else by the order of the day's files.

    Raises:
        ModelError: With a cause that reads on from the file's name.
    """
    present, width, assumptions = feature_names(rows), len(model.elements), []
    if names := listed or model.names:
        if len(names) != width:
            source = "`initial_model_features` lists" if listed else "its metadata names"
            raise ModelError(f"reads {counted(width, 'column')}, but {source} {len(names)}.")
        features = [_feature(name, kind, present) for name in names]
    else:
        features = file_order() or []
        if len(features) != width:
            found = (
                f"the files have {len(features)}: {abbreviate(features)}"
                if features
                else "the files do not give their features one order"
            )
            raise ModelError(f"reads {counted(width, 'column')} without names, and {found}. {_LIST_THEM}")
        _check_order(model, features, kind, rows)
        assumptions.append(
            f"It does not name its columns, so they are taken in the files' order: {abbreviate(features)}. "
            "If it was trained in another, set `initial_model_features`."
        )
    if len(set(features)) < width:
        twice = next(name for name in features if features.count(name) > 1)
        raise ModelError(f"would get the feature {twice!r} twice. {_LIST_THEM}")
    _check_words(model, features, kind, rows)
    if absent := [name for name in features if name not in present]:
        if not listed or len(absent) > width / 2:
            raise ModelError(
                f"reads {abbreviate(absent)}, of which the day has no reading. It has "
                f"{abbreviate(present)}. If those are named otherwise or only silent, list all of the "
                "model's features, in order, under `initial_model_features`."
            )
        assumptions.append(f"The day has no reading of {abbreviate(absent)}.")
    return Inputs(features, assumptions)


def offsets_of(model: ForeignModel, features: Sequence[str], kind: Kind) -> list[float]:
    """What the rows have had subtracted, and the model's training rows had not."""
    listed = {} if model.proto.producer_name == "fdesl" else kind.row_settings.get("offsets", {})
    offsets = {kind.feature_name(name): by for name, by in listed.items()}
    return [offsets.get(name, 0.0) for name in features]


def _check_order(model: ForeignModel, features: Sequence[str], kind: Kind, rows: Rows) -> None:
    """Refuses the files' order if the model's usual readings lie among the day's only in another one."""
    readings = matrix(rows, features) + np.array(offsets_of(model, features, kind))
    known = centres(model)
    usual = np.array([[known.get(place, np.nan)] for place in range(len(features))])
    misfits = (usual < np.fmin.reduce(readings)) | (usual > np.fmax.reduce(readings))
    if misfits.diagonal().any():
        places, order = linear_sum_assignment(misfits)
        if not misfits[places, order].any():
            first = misfits.diagonal().argmax()
            raise ModelError(
                f"does not name its columns, and they are not in the files' order: its column {first + 1} "
                f"was trained on readings like those of {features[order[first]]!r}, and unlike those of "
                f"{features[first]!r}. {_LIST_THEM}"
            )


def _feature(written: str, kind: Kind, present: Sequence[str]) -> str:
    """Converters write `_` for each sign in a name, so its letters and digits count too."""
    name = kind.feature_name(written)
    if (usual := kind.aliases.get(name, name)) in present:
        return usual
    known = {name: name for name in present} | kind.aliases
    for letters in (r"[\W_]", r"[^a-z0-9]"):
        bare = re.sub(letters, "", name.lower())
        alike = {known[other] for other in known if re.sub(letters, "", other.lower()) == bare}
        if len(alike) == 1:
            return alike.pop()
    return usual


def _check_words(model: ForeignModel, features: Sequence[str], kind: Kind, rows: Rows) -> None:
    coded = {_feature(name, kind, features) for name in model.coded}
    for name, element in zip(features, model.elements, strict=True):
        takes_words = element == TensorProto.STRING or name in coded
        if takes_words and name not in kind.categories:
            raise ModelError(f"reads words in {name!r}. List that column under `categories`.")
        is_category = name in kind.categories and name in rows.columns
        if is_category and not takes_words and (matrix(rows, [name]) > _LARGEST_NAME).any():
            raise ModelError(
                f"reads numbers in {name!r}, which holds words, and does not say how it numbered them. "
                "Convert the whole pipeline, with its encoder and one input for each column."
            )
