"""Every key in a stream's part of the store.

`live.json`, `models/VERSION/model.onnx` and `card.json`, a request's `labels.csv`, and the manifests
under `scores/` and `rows/` with the files that they list, are public.
"""

import re
import uuid
from dataclasses import dataclass
from datetime import date

LEDGER = "ledger.json"
BACKUPS = "backups/"
LEDGER_COPY = f"{BACKUPS}ledger.json"
LIVE = "live.json"
MODELS = "models/"
ROWS = "rows/"
SCORES = "scores/"
RUNS = "runs/"
LABELS = "labels/"
REQUESTS = "requests/"
PROBES = "probes/"
REPORTS = "reports/"
OUTBOX = f"{REPORTS}outbox.json"
DOCS = f"{REPORTS}docs/"
DOCS_INDEX = f"{DOCS}index.html"
PRUNABLE = (MODELS, ROWS, SCORES, RUNS, LABELS, PROBES)
MANIFEST = "_SUCCESS"

_AFTER_LEDGER = re.compile(
    rf"{LIVE}|{BACKUPS}|({ROWS}|{SCORES}|{RUNS}|{LABELS})day=|{MODELS}.+\.(json|onnx|safetensors)$"
)
_OF_A_RUN = re.compile(rf"(?:{RUNS}day=|{DOCS})(\d{{4}}-\d\d-\d\d)[/-]([0-9a-f]{{12}})[/.]")
_OWNER = re.compile(rf"(?:{MODELS}[^/]+|(?:{ROWS}|{SCORES}|{RUNS}|{LABELS})day=[^/]+/[0-9a-f]{{12}})/")


def new_id() -> str:
    return uuid.uuid4().hex[:12]


def implies_ledger(key: str) -> bool:
    """Whether it is one of those that are only ever written once there is a ledger."""
    return _AFTER_LEDGER.match(key) is not None


def replaced_ledger(name: str) -> str:
    return f"{BACKUPS}replaced-{name}.json"


def draft(name: str) -> str:
    """The folder of a rebuild's own ledger and pointers."""
    return f"{RUNS}draft-{name}/"


def pins(name: str) -> str:
    return f"pins/{name}.json"


def day_folder(area: str, day: date) -> str:
    return f"{area}day={day}/"


def run_folder(area: str, day: date, run_id: str) -> str:
    return f"{day_folder(area, day)}{run_id}/"


def owner_of(key: str) -> str | None:
    """The folder of a version or a run that holds the key. The ledger points to such folders."""
    found = _OWNER.match(key)
    return found[0] if found else None


def manifest(area: str, day: date) -> str:
    return day_folder(area, day) + MANIFEST


def part(run_id: str, number: int) -> str:
    """A Parquet file as a manifest lists it: below the day's folder."""
    return f"{run_id}/part-{number}.parquet"


def sparse_part(run_id: str, number: int) -> str:
    """The same rows without their empty cells. No manifest lists it, and query engines pass over its name."""
    return f"{run_id}/_sparse-{number}"


def stays(run_id: str) -> str:
    """Beside a day's scores. Query engines that read that folder pass over its name."""
    return f"{run_id}/_stays"


def stays_table(day: date, run_id: str) -> str:
    return day_folder(SCORES, day) + stays(run_id)


def digests(day: date) -> str:
    """What the stream's page shows of each day of a month."""
    return f"{REPORTS}digests/{day.isoformat()[:7]}.parquet"


def docs_page(day: date, run_id: str) -> str:
    return f"{DOCS}{day}-{run_id}.html"


def request(day: date) -> str:
    """The rows that a person is asked to label."""
    return f"{day_folder(REQUESTS, day)}labels.csv"


def asked(day: date) -> str:
    """The keys of all of a day's rows that any request has named."""
    return f"{day_folder(REQUESTS, day)}asked.parquet"


def forecast(version: str) -> str:
    return f"{REPORTS}forecasts/{version}.json"


@dataclass(frozen=True)
class _File:
    """The key of a file in its owner's `folder`."""

    name: str

    def __get__(self, owner: "Run | LabelCopy | ModelFiles", _: type) -> str:
        return owner.folder + self.name


@dataclass(frozen=True)
class Run:
    """One attempt at a day, and the records that its steps leave for each other."""

    day: date
    id: str

    @property
    def folder(self) -> str:
        return f"{day_folder(RUNS, self.day)}{self.id}/"

    def shard(self, number: int, name: str) -> str:
        """What one of the tasks that share a big day leaves for the task that joins them."""
        return f"{self.folder}shard-{number}/{name}"

    def partition(self, number: int, count: int, name: str) -> str:
        return f"{self.folder}partition-{number}-of-{count}/{name}"

    def gate_rows(self, name: str) -> str:
        """Rows that training leaves for the gate."""
        return f"{self.folder}gate/{name}.parquet"

    def figures(self, scores_run: str) -> str:
        """What the ledger says of one scoring of the run's rows, in case the ledger is lost."""
        return f"{self.folder}figures-{scores_run}.json"

    profile = _File("profile.json")
    vocabulary = _File("vocabulary.json")
    observations = _File("observations.parquet")
    quarantine = _File("quarantine.parquet")
    validation = _File("validation.json")
    detection = _File("detection.json")


def run_of(key: str) -> Run | None:
    """The run that a record or a Data Docs page belongs to."""
    found = _OF_A_RUN.match(key)
    return Run(date.fromisoformat(found[1]), found[2]) if found else None


@dataclass(frozen=True)
class LabelCopy:
    """One reading of a day's label files."""

    day: date
    id: str

    @property
    def folder(self) -> str:
        return f"{day_folder(LABELS, self.day)}{self.id}/"

    table = _File("labels.parquet")
    quarantine = _File("quarantine.parquet")
    files = _File("files.json")


@dataclass(frozen=True)
class ModelFiles:
    """The files of one version."""

    version: str

    @property
    def folder(self) -> str:
        return f"{MODELS}{self.version}/"

    weights = _File("weights.safetensors")
    carried = _File("carried.safetensors")
    """Of a refined version: the model as it was before the labels corrected it."""
    onnx = _File("model.onnx")
    card = _File("card.json")
