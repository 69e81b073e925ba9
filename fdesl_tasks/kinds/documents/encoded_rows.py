"""A row is a document's vector, in columns that all languages share.

An overlap tests that: a language whose documents do not meet their translations gets columns of its own,
for its terms and its vector. The stream then crosses over to it as to any new set of features.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.kinds.documents.rows import document_rows

log = logging.getLogger(__name__)

SHARED = "embedding"
FEWEST_PAIRS, MOST_PAIRS = 5, 100
LEAST_ALIGNMENT = 0.4
"""Languages that the encoder knows measure about 0.8, and a cipher about 0."""

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]


def encoded_rows(
    observations: pl.DataFrame, max_terms: int, vocabulary: dict[str, Any], encode: Encode
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The vocabulary's `shared` has the languages in the order of their coming, with their alignment.

    It is None until an overlap has measured it. A document in several of them is read in the first.
    """
    texts = observations.drop_nulls("text").select(pl.col("id", "language").cast(pl.String), "time", "text")
    rows = texts.group_by("id").agg(pl.col("time").min()).sort("time", "id")
    if rows.is_empty():
        return rows, vocabulary
    shared, apart = _sort_languages(texts, vocabulary, encode)
    rank = pl.col("language").replace_strict(list(shared), range(len(shared)))
    firsts = texts.filter(pl.col("language").is_in(list(shared))).sort(rank).unique("id", keep="first")
    groups = {SHARED: firsts} | {language: texts.filter(language=language) for language in apart}
    for prefix, group in groups.items():
        if len(group):
            vectors = encode(group["text"].to_list())
            columns = pl.DataFrame(
                vectors, [f"{prefix}:{n:04d}" for n in range(vectors.shape[1])], orient="row"
            )
            rows = rows.join(columns.with_columns(group["id"]), "id", "left", maintain_order="left")
    counts = observations.filter(pl.col("language").cast(pl.String).is_in(apart)).drop("text")
    terms, grown = document_rows(counts, max_terms, vocabulary)
    rows = rows.join(terms.drop("time"), "id", "left", maintain_order="left")
    return rows, vocabulary | grown | {"shared": shared}


def _sort_languages(
    texts: pl.DataFrame, vocabulary: dict[str, Any], encode: Encode
) -> tuple[dict[str, float | None], list[str]]:
    """Those that share the columns, and those that are kept apart."""
    shared, apart = dict(vocabulary.get("shared", {})), list(vocabulary.get("languages", {}))
    commonest = texts["language"].value_counts().sort("count", "language", descending=[True, False])
    shared |= {language: None for language in commonest["language"] if language not in {*shared, *apart}}
    if vocabulary.get("fixed"):
        return shared, apart
    for language in [language for language, found in shared.items() if found is None]:
        earlier = list(shared)[: list(shared).index(language)]
        pairs = texts.filter(language=language).join(texts.filter(pl.col("language").is_in(earlier)), "id")
        pairs = pairs.sort("id", "language_right").unique("id", keep="first", maintain_order=True)
        pairs = pairs.unique("text_right", keep="first", maintain_order=True).head(MOST_PAIRS)
        if len(pairs) < FEWEST_PAIRS:
            continue
        shared[language] = found = alignment(
            *(encode(pairs[side].to_list()) for side in ("text", "text_right"))
        )
        if found < LEAST_ALIGNMENT:
            log.warning(
                "The encoder does not put documents in %s near their translations (alignment %.2f). That "
                "language gets columns of its own, and is learnt from the overlap.",
                language,
                found,
            )
            del shared[language]
            apart.append(language)
    return shared, apart


def alignment(one: Vectors, other: Vectors) -> float:
    """1 if each vector is its partner's, and 0 if it is no nearer to its partner than to the others."""
    distances = 1 - one @ other.T
    strangers = distances[~np.eye(len(one), dtype=bool)].mean()
    return round(float(1 - distances.diagonal().mean() / max(strangers, 1e-6)), 3)
