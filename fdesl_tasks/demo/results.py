"""Grades a demo stream against the simulation's truth, beside the model from before the change."""

from dataclasses import dataclass
from datetime import date

from fdesl_tasks.config import Config
from fdesl_tasks.demo.project import Story
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.model.batch import score_table
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES, labels_in, measure_numbers
from fdesl_tasks.registry.days import read_rows, read_scores
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.publishing import flags
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Line:
    day: date
    verdict: Verdict
    trained: str | None
    labels: int
    notes: tuple[str, ...]
    estimate: Quality | None = None
    truth: Quality | None = None
    unadapted: Quality | None = None


def compare(config: Config, story: Story) -> list[Line]:
    stream = Stream(config, story.stream)
    lines, unadapted, changed = [], None, False
    for day, entry in read_ledger(stream.store).days.items():
        attempt = entry.accepted.attempt if entry.accepted else None
        trained = attempt.method if attempt else None
        changed = changed or (trained == "edm" and unadapted is not None)
        figures = []
        if entry.scores:
            unadapted = unadapted if changed and unadapted else entry.scores.version
            figures = [entry.scores.quality]
            figures += [true_quality(stream, story, day, version) for version in (None, unadapted)]
        notes = (*flags(entry), *(["asked for labels"] if entry.request else []))
        lines.append(
            Line(day, entry.verdict, trained, entry.grade.labelled if entry.grade else 0, notes, *figures)
        )
    return lines


def true_quality(stream: Stream, story: Story, day: date, version: str | None = None) -> Quality:
    """That of a day's published scores, or of what `version` makes of its rows."""
    published, truth = read_ledger(stream.store).days[day].scores, story.truth.filter(day=day)
    assert published
    if version:
        scores = score_table(load_scorer(stream.store, version), read_rows(stream.store, day, published.rows))
    else:
        scores = read_scores(stream.store, day, published)
    both = scores.join(truth, on=[name for name in ("id", "time") if name in truth.columns])
    pairs = labels_in(both["label"]), labels_in(both["prediction"])
    return measure_numbers(published.units, *pairs) if published.units else CLASSES.measure(*pairs)
