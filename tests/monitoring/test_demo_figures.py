"""Every figure that the demo's pages give with an interval, held against the simulation's truth."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from fdesl_tasks.config import load_config
from fdesl_tasks.demo import project
from fdesl_tasks.demo.results import true_quality
from fdesl_tasks.monitoring.digests import shown_card
from fdesl_tasks.monitoring.status import status
from fdesl_tasks.registry.change_days import change_days
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.publishing import flags
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import read_forecast

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("demo")]

# The flags that tell a reader not to rely on an estimate. A figure by labels has no such excuse.
WARNINGS = {"unreliable", "overestimated"}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([Path(sys.executable).with_name("fdesl"), "demo", "--folder", folder], check=True)
    return load_config(folder / "fdesl.yaml")


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    return {story.stream: story for story in project.create(tmp_path_factory.mktemp("truth"))[1]}


def claims(stream):
    """Each quality behind the pages, the day that it speaks of, and the version if not the day's own."""
    ledger, found = read_ledger(stream.store), []
    [change] = change_days(ledger)
    for shown in status(stream, ledger).days:
        day, entry = shown.day, ledger.days[shown.day]
        found += [("estimate", shown.estimate, day, None), ("labels", shown.measured, day, None)]
        for source, other in ("doing nothing", entry.old_model), ("rescore", entry.later_model):
            found.append((source, entry.quality_of(other), day, other and other.version))
        if shown.candidate:
            found.append(
                ("card", shown_card(stream.store, shown.candidate.version).metrics.quality, day, None)
            )
        if forecast := read_forecast(stream, ledger, day):
            found.append(("forecast", forecast.quality, change.after[0], None))
    return [claim for claim in found if claim[1]]


def figures(said, truth):
    """Each figure's name, its interval and its true value. A class may lack a precision."""
    found = [
        (said.measure, sorted(map(said.figure, said.interval)), truth.figure(truth.value)),
        ("balanced accuracy", said.balanced_interval, truth.balanced),
    ]
    for name, intervals in said.class_intervals.items():
        for figure, interval in vars(intervals).items():
            found.append((f"{figure} of {name}", interval, getattr(truth.per_class[name], figure)))
    return [(figure, interval, true) for figure, interval, true in found if interval and true is not None]


@pytest.mark.parametrize("name", ["warehouse", "reviews", "presses", "dust"])
def test_every_figure_is_within_its_interval_of_the_truth_or_its_day_is_flagged(config, stories, name):
    stream, counts, wrong = Stream(config, name), Counter(), {}
    days = read_ledger(stream.store).days
    for source, said, day, version in claims(stream):
        is_excused = source in {"estimate", "card", "forecast"} and WARNINGS & set(flags(days[day]))
        for figure, interval, true in figures(said, true_quality(stream, stories[name], day, version)):
            low, high, true = (round(number, 4) for number in (*interval, true))
            outcome = "within" if low <= true <= high else "flagged" if is_excused else "wrong"
            counts[outcome] += 1
            if outcome == "wrong":
                wrong[f"{name} {day} {source} {figure}"] = f"{true}, outside {low} to {high}"
    print(name, dict(counts))
    assert counts["within"] > counts["flagged"]
    assert wrong == {}
