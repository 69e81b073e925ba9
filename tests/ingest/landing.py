"""Writes small files and reads them, for the tests of the readers."""

import tempfile
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.labels.files import read_labels

DAY = date(2026, 3, 1)
SAMPLES = Path(__file__).parent / "samples"
EIGHT = "2026-03-01T08:00:00Z"
RFID_HEADER = "timestamp,reader,antenna,rssi,epc\n"


def at(hour=0, minute=0, second=0, microsecond=0, day=DAY):
    return datetime(day.year, day.month, day.day, hour, minute, second, microsecond, UTC)


def reads(count, start=0):
    return "".join(f"{1772373600 + n},dock,1,-50.5,3008E5{n:018X}\n" for n in range(start, start + count))


@contextmanager
def landed(content):
    """One file's content, or a dict of them by key. The paths give nothing away."""
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, (name, data) in enumerate(
            (content if isinstance(content, dict) else {"in.csv": content}).items()
        ):
            files.append(LandedFile(name, Path(folder, str(number))))
            files[-1].path.write_bytes(data.encode() if isinstance(data, str) else data)
        yield files


def bound(kind, **settings):
    return kind_of(InputSettings(kind=kind, **settings))


def read(kind, content, day=DAY, **settings):
    with landed(content) as files:
        batch = read_batch(bound(kind, **settings), files, day)
    assert batch.read == batch.accepted + batch.quarantined + batch.duplicates
    assert batch.quarantined == len(batch.quarantine)
    return batch


def labels(content, kind="table", day=DAY, **settings):
    with landed(content) as files:
        result = read_labels(bound(kind, **settings), files, day)
    assert result.read == len(result.table) + len(result.quarantine) + result.duplicates
    return result


def observed(batch):
    return sorted(batch.observations.select("id", "time", "feature", "value").rows())


def rejects(result):
    return dict(result.quarantine.select("line", "reason").rows())


def readings(batch):
    return sorted(batch.observations.select("feature", "value").drop_nulls().rows())


def said(batch, *words):
    return any(all(word in warning for word in words) for warning in batch.warnings)
