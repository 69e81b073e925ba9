"""Lays out the demo's folder: its settings and its simulated landing files."""

import shutil
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import yaml

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config import Config, load_config
from fdesl_tasks.demo.dust import write_dust
from fdesl_tasks.demo.presses import write_presses
from fdesl_tasks.demo.reviews import write_reviews
from fdesl_tasks.demo.warehouse import write_csv, write_warehouse
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_MARKER = ".fdesl-demo"
_FIRST_DAY = date(2026, 3, 1)
_SETTINGS = """\
# The demo's streams. All of their data is simulated.
store: store
streams:
  warehouse:
    kind: rfid
    input: warehouse/landing/{day}/
    labels: warehouse/labels/{day}/
  reviews:
    kind: reviews
    input: reviews/landing/{day}/
    labels: reviews/labels/{day}/
  presses:
    kind: table
    input: presses/landing/{day}/
    labels: presses/labels/{day}/
  dust:
    kind: table
    input: dust/landing/{day}/
    labels: dust/labels/{day}/
"""


@dataclass(frozen=True)
class Story:
    stream: str
    plot: str
    days: list[date]
    truth: pl.DataFrame
    """`day`, `id`, `label`, and `time` where a label changes within a day."""
    answers_requests: bool = False
    """Whether a simulated person fills in the requests for labels."""


def create(folder: Path) -> tuple[Config, list[Story]]:
    if (folder / _MARKER).exists():
        _clear(folder)
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise FdeslError(f"{folder} holds something that is not a demo. Choose another place with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    (folder / "fdesl.yaml").write_text(_SETTINGS)

    days = [_FIRST_DAY + timedelta(days=step) for step in range(6)]
    stories = [
        Story(
            "warehouse",
            "all eight aerials are replaced, with two days of overlap, and labels stop.",
            days,
            write_warehouse(folder / "warehouse", days),
        ),
        Story(
            "reviews",
            "one generation of reviewers gives way to the next, and labels stop.",
            days,
            write_reviews(folder / "reviews", days),
        ),
        Story(
            "presses",
            "the new sensors are moved after the overlap, so it misleads. A person labels 50 rows.",
            days[:5],
            write_presses(folder / "presses", days[:5]),
            answers_requests=True,
        ),
        Story(
            "dust",
            "a particle counter is replaced, and the target is a number. The figures are errors.",
            days[:3],
            write_dust(folder / "dust", days[:3]),
        ),
    ]
    return load_config(folder / "fdesl.yaml"), stories


def _clear(folder: Path) -> None:
    """Removes an earlier demo, and nothing that someone has put beside it."""
    streams, settings = yaml.safe_load(_SETTINGS)["streams"], folder / "fdesl.yaml"
    if settings.exists() and (added := load_config(settings).streams.keys() - streams):
        raise FdeslError(
            f"{settings} has streams of your own, which would be lost: {abbreviate(sorted(added))}. "
            "Choose another place with --folder."
        )
    for name in ("airflow", *streams, *(f"store/{stream}" for stream in streams)):
        if (folder / name).exists():
            shutil.rmtree(folder / name)


def answer_request(config: Config, story: Story, day: date) -> None:
    """Fills in the day's request, if there is one, and lands it as the day's label file."""
    if story.answers_requests and (request := Stream(config, story.stream).store.get(keys.request(day))):
        answer = (
            pl.read_csv(request.data).drop("label").join(story.truth.filter(day=day).drop("day"), on="id")
        )
        write_csv(answer, config.path.parent / story.stream / "labels" / str(day) / "answer.csv")
