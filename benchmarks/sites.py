"""What the benchmarks of whole nights share: a stream in a folder, and the cost of one night."""

import time
from dataclasses import dataclass
from datetime import date
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import yaml

from benchmarks.timing import cost
from fdesl_tasks.config import load_config
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Night:
    steps: dict[str, float]
    """The CPU seconds of each."""
    rows: int
    peak_gb: float

    @property
    def cpu_seconds(self) -> float:
        return sum(self.steps.values())

    def __str__(self) -> str:
        steps = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.steps.items())
        return f"{self.rows:,} rows  {self.cpu_seconds:.1f} CPU s ({steps})  {self.peak_gb:.2f} GB"


def site_stream(folder: Path, kind: str = "rfid") -> Stream:
    settings = {"kind": kind, "input": "landing/{day}/", "labels": "labels/{day}/"}
    config = folder / "fdesl.yaml"
    config.write_text(yaml.safe_dump({"store": "store", "device": "cpu", "streams": {"site": settings}}))
    return Stream(load_config(config), "site")


def night(folder: Path, day: date, kind: str = "rfid") -> Night:
    """As `fdesl run` does it. The slow imports come first, so they count for memory and not for time."""
    from fdesl_tasks.night.running import run_day
    from fdesl_tasks.night.table import NIGHT

    for module in ("learning.adaptive", "learning.supervised", "validation.checks", "model.export"):
        import_module(f"fdesl_tasks.{module}")
    for step in NIGHT:
        step.load()
    marks: list[tuple[str, float]] = []
    stream, entries = site_stream(folder, kind), []

    def mark(step: str) -> None:
        marks.append((step, time.process_time()))

    taken = cost(lambda: entries.append(run_day(stream, day, on_step=mark)))
    mark("")
    steps = {step: end - start for (step, start), (_, end) in pairwise(marks)}
    return Night(steps, entries[0].accepted.rows.count if entries[0].accepted else 0, taken.peak_gb)
