"""A `documents` stream that is labelled in English, and scores SIB-200's test sentences in other languages.

The labels are those of the training split, less the sentences of an overlap. `cipher` is German with every
letter moved on by 13, and stands for a language that no encoder knows.
"""

import argparse
import codecs
import os
import shutil
import tempfile
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from fdesl_tasks.config import load_config
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.kinds.documents.encoder import Encoder, Vectors
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DAYS = [date(2026, 3, 1) + timedelta(days=n) for n in range(5)]
VECTORS: dict[str, Vectors] = {}


def encode_each_text_once() -> None:
    """The seeds and the languages share most of their texts, and encoding takes most of the time."""
    encode = Encoder._encode

    def remembering(self: Encoder, texts: list[str]) -> Vectors:
        if new := [text for text in texts if text not in VECTORS]:
            VECTORS.update(zip(new, encode(self, new), strict=True))
        return np.stack([VECTORS[text] for text in texts])

    Encoder._encode = remembering  # type: ignore[method-assign]


def open_stream(folder: Path, encoder: str | None) -> Stream:
    own = {"kind": "documents", "input": "landing/{day}/", "labels": "labels/{day}/", "encoder": encoder}
    (folder / "fdesl.yaml").write_text(yaml.safe_dump({"store": "store", "streams": {"texts": own}}))
    return Stream(load_config(folder / "fdesl.yaml"), "texts")


def land(folder: Path, day: date, texts: pl.DataFrame, *, labelled: bool = False) -> None:
    for area in ("landing", "labels"):
        (folder / area / str(day)).mkdir(parents=True)
    texts.select("id", "language", "text").write_ndjson(folder / f"landing/{day}/texts.jsonl")
    if labelled:
        texts.select("id", "label").write_csv(folder / f"labels/{day}/labels.csv")


def predictions(stream: Stream, day: date) -> dict[str, str]:
    scores = read_ledger(stream.store).days[day].scores
    files = [part_key(keys.SCORES, day, scores.run, n) for n in range(scores.rows.parts)] if scores else []
    return {
        id: label for key in files for id, label in read_table(stream.store, key, ["id", "prediction"]).rows()
    }


def shown(stream: Stream, day: date) -> dict[str, float]:
    """What the day's scores say of their own accuracy, from no labels."""
    scores = read_ledger(stream.store).days[day].scores
    if scores is None:
        return {}
    figures = (scores.estimated_accuracy, *scores.interval, scores.unreliable)
    return {name: 100 * x for name, x in zip(("estimate", "low", "high", "flagged"), figures, strict=True)}


def in_language(sentences: pl.DataFrame, language: str) -> pl.DataFrame:
    texts = sentences["de" if language == "cipher" else language]
    if language == "cipher":
        texts = pl.Series([codecs.encode(text, "rot13") for text in texts])
    return sentences.select("id", "label", language=pl.lit(language), text=texts)


def change(
    sentences: pl.DataFrame, languages: list[str], encoder: str | None, overlap: int, seed: int
) -> list[dict[str, object]]:
    train, dev, test = (sentences.filter(split=name) for name in ("train", "dev", "test"))
    train, found = train.sample(fraction=1, shuffle=True, seed=seed), []
    with tempfile.TemporaryDirectory() as name:
        (english := Path(name, "english")).mkdir()
        land(english, DAYS[0], in_language(train[overlap:], "en"), labelled=True)
        land(english, DAYS[1], in_language(dev, "en"))
        for day in DAYS[:2]:
            run_day(open_stream(english, encoder), day)
        for language in languages:
            stream = open_stream(folder := shutil.copytree(english, Path(name, language)), encoder)
            both = pl.concat(in_language(train[:overlap], each) for each in ("en", language))
            batches = [*([both] if overlap else []), in_language(test, language)]
            for day, batch in zip(DAYS[2:], batches, strict=False):
                land(folder, day, batch)
                with suppress(DayFailedError):  # a day without scores counts as wrong
                    run_day(stream, day)
            scored = predictions(stream, day)
            right = np.mean([scored.get(id) == label for id, label in test.select("id", "label").rows()])
            found.append({"language": language, "accuracy": 100 * right, **shown(stream, day)})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=["en", "de", "zh", "ar", "cipher"])
    parser.add_argument("--encoder", default=ENCODER, help="'' for none")
    parser.add_argument("--overlap", type=int, default=0, help="sentences in both languages")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    sentences = pl.read_parquet(Path(os.environ["FDESL_DATA_DIR"], "sib-200.parquet"))
    sentences = sentences.with_columns(id=pl.int_range(pl.len()).cast(pl.String), label="category")
    encode_each_text_once()
    runs = (
        change(sentences, args.languages, args.encoder or None, args.overlap, n) for n in range(args.seeds)
    )
    means = (
        pl.DataFrame([row for run in runs for row in run]).group_by("language", maintain_order=True).mean()
    )
    for row in means.rows(named=True):
        print(row.pop("language"), *(f"{name} {x:.1f}" for name, x in row.items() if x is not None), sep="  ")


if __name__ == "__main__":
    main()
