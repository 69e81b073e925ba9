"""A small simulated `table` stream, whose files a test lands one day at a time."""

import hashlib
import io
import json
import os
import pickle
import shutil
import sys
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

from fdesl_tasks.config import load_config
from fdesl_tasks.monitoring.status import status
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import feature_names, keys_of, matrix
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.stages import Labelled, TrainingSet

FITS = "FDESL_TEST_FITS"
OLD = ["a1", "a2", "a3", "a4"]
NEW = ["b1", "b2", "b3", "b4"]
THIRD = ["c1", "c2", "c3", "c4"]
CLASSES = ["north", "south", "west"]


def day(number):
    return date(2026, 3, 1) + timedelta(days=number - 1)


def sensed(number, features, rows=150, classes=3, shift=0.0, seed=0, spread=1.0):
    """Rows and their labels. Each feature sees the classes in its own way, the same on every day."""
    rng = np.random.default_rng([seed, number])
    truth = rng.integers(classes, size=rows)
    table = {
        "id": [f"d{number}-{row:04d}" for row in range(rows)],
        "time": [f"{day(number)}T{8 + row // 60:02d}:{row % 60:02d}:00Z" for row in range(rows)],
    }
    for name in features:
        means = np.roll([0.0, 3.0, 6.0, 9.0], int(name[1:]) + ord(name[0]))
        noise = np.random.default_rng([seed, number, *name.encode()]).normal(0, spread, rows)
        table[name] = (means[truth] + shift + noise).round(3)
    return pl.DataFrame(table), pl.DataFrame(
        {"id": table["id"], "label": np.array([*CLASSES, "east"])[truth]}
    )


class Site:
    name = "site"

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "fdesl.yaml"
        (folder / "landing").mkdir(parents=True, exist_ok=True)
        self.truth = {}
        self.top = {"store": "store"}
        self.settings = {"kind": "table", "input": "landing/{day}/", "labels": "labels/{day}/"}
        self.configure(schedule={"retries": 0})

    def configure(self, top=None, **settings):
        self.top |= top or {}
        self.settings |= settings
        self.config.write_text(yaml.safe_dump({**self.top, "streams": {self.name: self.settings}}))
        self.stream = Stream(load_config(self.config), self.name)

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        twin = Site(folder)
        twin.truth = dict(self.truth)
        twin.configure(self.top, **self.settings)
        return twin

    def take_over(self, other):
        """Gets the files and the truth of a site that several tests start from."""
        shutil.copytree(other.folder, self.folder, dirs_exist_ok=True)
        self.truth = dict(other.truth)
        return self

    def move_to(self, s3, endpoint=None, **settings):
        """Uploads what has landed, and puts the store in a bucket too."""
        raw = s3.bucket()
        s3.upload(self.folder, raw)
        top = {"store": f"{s3.bucket()}/fdesl", "s3": {"endpoint_url": endpoint or s3.url, **settings}}
        self.configure(top, input=raw + "/landing/{day}/", labels=raw + "/labels/{day}/")

    def command(self, *arguments):
        """`fdesl` with these arguments and this site's settings, to be run as a process."""
        return [Path(sys.executable).with_name("fdesl"), *map(str, arguments), "--config", self.config]

    def land_a_replacement(self):
        """Day 2 learns from labels, day 3 is evolving and day 4 evolved."""
        for number, features in enumerate((OLD, OLD, OLD + NEW, NEW), 1):
            self.land(number, features, labelled=number < 3)

    def land(self, number, features=OLD, *, labelled=False, **options):
        rows, self.truth[number] = sensed(number, features, **options)
        self.write(number, rows.write_csv())
        if labelled:
            self.label(number)
        return rows

    def write(self, number, text, name="rows.csv", area="landing"):
        file = self.folder / area / str(day(number)) / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def label(self, number, labels=None):
        table = self.truth[number] if labels is None else labels
        return self.write(number, table.write_csv(), "labels.csv", "labels")

    def run(self, *numbers, **options):
        """Runs the days in order, and gives the last one's status."""
        from fdesl_tasks.night.running import run_day

        for number in numbers:
            run_day(self.stream, day(number), **options)
        return self.day(numbers[-1])

    def start(self, features=OLD):
        """Two days, after which there is a model and no further label."""
        self.land(1, features, labelled=True)
        self.land(2, features)
        return self.run(1, 2)

    @property
    def ledger(self):
        return read_ledger(self.stream.store)

    @property
    def status(self):
        return status(self.stream, self.ledger)

    def day(self, number):
        return next(found for found in self.status.days if found.day == day(number))

    def read_json(self, key):
        blob = self.stream.store.get(key)
        return blob and json.loads(blob.data)

    @property
    def live(self):
        return (self.read_json("live.json") or {}).get("version")

    def card(self, version=None):
        return self.read_json(f"models/{version or self.live}/card.json")

    def manifest(self, number, area="scores"):
        return self.read_json(f"{area}/day={day(number)}/_SUCCESS")

    def scores(self, number, area="scores"):
        """As a consumer reads them: by the manifest. None if there is none."""
        if manifest := self.manifest(number, area):
            files = (self.stream.store.read(f"{area}/day={day(number)}/{name}") for name in manifest["files"])
            return pl.concat(pl.read_parquet(io.BytesIO(data)) for data in files)
        return None

    def accuracy(self, number):
        both = self.truth[number].join(self.scores(number), on="id", how="left")
        return (both["label"] == both["prediction"]).sum() / both.height

    def outcome(self):
        """What two sites must share if they came through the same days, by whatever way."""
        days = [
            (found.day, found.verdict, found.trained, found.model_version, found.accuracy)
            for found in self.status.days
        ]
        tables = (self.scores((found.day - day(0)).days) for found in self.status.days)
        moves = [(move.action, move.version) for move in self.ledger.history]
        return days, self.live, moves, [None if table is None else table.rows() for table in tables]

    def snapshot(self, *prefixes):
        """The bytes under some prefixes of the store, by default all that consumers see."""
        store = self.stream.store
        entries = [
            entry
            for prefix in prefixes or ("live.json", "models/", "scores/")
            for entry in store.list(prefix)
        ]
        if not prefixes:
            entries += [entry for entry in store.list("rows/") if entry.key.endswith("_SUCCESS")]
        return {entry.key: store.read(entry.key) for entry in entries}


def remember_fits(monkeypatch, *, short=True):
    """Real training, but only once for the same data and settings, which always give the same model.

    The test session's processes share the models, through the folder that `conftest` names. The simulated
    classes are easy, so training is `short` unless the test depends on its length.
    """
    from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier, tuning
    from fdesl_tasks.learning.edm.recipes import PRESETS, Recipe
    from fdesl_tasks.training import learner

    if short:
        monkeypatch.setitem(PRESETS, "default", Recipe(steps=70))
        for name, steps in {"STEPS": 120, "ADVERSARY_STEPS": 20, "SIGN_STEPS": 10, "ROUNDS": 6}.items():
            monkeypatch.setattr(tuning, name, steps)

    def remembering(work):
        def remembered(*arguments, **options):
            digest = hashlib.sha256(f"{work.__qualname__} {tuning.STEPS}".encode())
            for each in (*arguments, *options.items()):
                digest.update(_content(each))
            file = Path(os.environ[FITS]) / digest.hexdigest()
            if not file.exists():
                draft = file.with_suffix(f".{os.getpid()}")
                draft.write_bytes(pickle.dumps(work(*arguments, **options)))
                draft.rename(file)
            return pickle.loads(file.read_bytes())

        return remembered

    for estimator in (EDMClassifier, SupervisedClassifier):
        monkeypatch.setattr(estimator, "fit", remembering(estimator.fit))
    for name in ("fit", "refine"):
        monkeypatch.setattr(learner, name, remembering(getattr(learner, name)))


@contextmanager
def shared_site(tmp_path_factory):
    """A site for several tests to `take_over`. Within the block it trains as the fixture `site` does."""
    with pytest.MonkeyPatch.context() as patch:
        remember_fits(patch)
        yield Site(tmp_path_factory.mktemp("shared") / "site")


def _content(value):
    """The same bytes for equal arguments, however they lie in memory."""
    match value:
        case Plan():  # its other fields only name the days that the stages came from
            return value.method.encode()
        case tuple():
            return b"|".join(map(_content, value))
        case np.ndarray():
            return repr(value.tolist()).encode()
        case pd.DataFrame():
            return (
                repr(list(value.dtypes.astype(str).items())).encode()
                + pd.util.hash_pandas_object(value, index=False).to_numpy().tobytes()
            )
        case pl.DataFrame() | SparseRows():
            names = feature_names(value)
            return (
                repr((names, keys_of(value).rows() if value.height else ())).encode()
                + matrix(value, names).tobytes()
            )
        case Labelled() | TrainingSet():
            return _content(tuple(vars(value).values()))
        case set() | frozenset():
            return _content(tuple(sorted(value)))
        case _:
            return repr((type(value), value.get_params() if hasattr(value, "get_params") else value)).encode()
