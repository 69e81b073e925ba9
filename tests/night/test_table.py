"""The table of the night's steps, and the night that takes them."""

from collections import Counter
from inspect import signature

import pytest

from fdesl_tasks.night.table import NIGHT
from fdesl_tasks.storage import LocalStore, keys
from fdesl_tasks.training import learner
from tests.support.site import OLD


@pytest.mark.parametrize(
    "step", [*NIGHT, *filter(None, (step.fallback for step in NIGHT))], ids=lambda s: s.name
)
def test_a_step_takes_what_the_table_says_that_it_reads(step):
    bound = signature(step.load()).bind("the stream", **dict.fromkeys(step.reads))
    assert set(bound.arguments) == {"stream", *step.reads}


def test_each_result_is_written_before_it_is_read():
    known = {"day", "force", "approval", "sharded_as"}
    for step in NIGHT:
        assert set(step.reads) <= known, step.name
        known |= {*step.writes, *(["history"] if "detection" in step.writes else [])}


def test_a_training_that_cannot_wait_falls_back_to_the_cpu(site, monkeypatch):
    def only_on_the_cpu(*arguments, fit=learner.fit):
        if arguments[-1] != "cpu":
            raise RuntimeError("CUDA error: out of memory")
        return fit(*arguments)

    monkeypatch.setattr(learner, "fit", only_on_the_cpu)
    site.start(OLD)
    assert site.accuracy(2) > 0.9
    assert "The CPU trained it" in site.card()["cause"]


def test_a_night_fetches_no_file_of_a_run_or_a_version_twice(site, monkeypatch):
    def counted(store, key, get=LocalStore.get):
        fetched[key] += (blob := get(store, key)) is not None
        return blob

    site.start()
    site.label(2)
    site.land(3)
    fetched = Counter()
    monkeypatch.setattr(LocalStore, "get", counted)
    assert site.run(3).trained == "supervised"
    assert {count for key, count in fetched.items() if keys.owner_of(key)} <= {0, 1}
