"""The rows that training and the gate get, where each id is seen again and again."""

from datetime import UTC, datetime, time, timedelta

import polars as pl

from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.training.stages import gather
from tests.support.site import day

STEPS, STAY = 240, 30


def at(step):
    return datetime.combine(day(1), time(), UTC) + timedelta(minutes=step)


def zone(tag, step):
    return "north" if (tag + step // STAY) % 2 else "south"


def stages_of(site, tags, *, held_out=None):
    """Each tag is read every minute, and each of its stays has one label with an interval."""
    rows = [(f"t{tag}", at(step), tag, step) for step in range(STEPS) for tag in range(tags)]
    stays = [
        (f"t{tag}", zone(tag, step), at(step), at(step + STAY))
        for step in range(0, STEPS, STAY)
        for tag in range(tags)
    ]
    site.configure(training={"min_labelled_rows": 10**6})
    site.write(1, pl.DataFrame(rows, ["id", "time", "a1", "a2"], orient="row").write_csv())
    site.label(1, pl.DataFrame(stays, ["id", "label", "start", "end"], orient="row"))
    site.land(2, ["a1", "a2"])
    site.run(1, 2)
    stream, plan = site.stream, Plan(method="supervised", cause="", previous=(day(1),), held_out=held_out)
    return gather(History.stored(stream.store, site.ledger), plan, ["a1", "a2"], stream.settings, stream.kind)


def test_a_label_with_an_interval_teaches_every_row_in_it(site):
    taught = stages_of(site, 3).previous
    assert taught.rows.height == 3 * STEPS
    assert list(taught.labels) == [zone(tag, step) for tag, step in taught.rows["a1", "a2"].rows()]


def test_the_gate_holds_out_whole_ids(site):
    stages = stages_of(site, 8, held_out=day(1))
    assert stages.held_out.rows.height == 2 * STEPS
    assert set(stages.held_out.rows["id"]).isdisjoint(stages.previous.rows["id"])


def test_of_a_single_id_the_gate_holds_out_the_end(site):
    stages = stages_of(site, 1, held_out=day(1))
    assert stages.held_out.rows["a2"].to_list() == list(range(STEPS * 3 // 4, STEPS))
