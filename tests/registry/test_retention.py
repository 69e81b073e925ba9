from datetime import date, timedelta

import pytest

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.features.lifecycle import FeatureState
from fdesl_tasks.features.windows import Window
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.night.score import rescore
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.results import Detection, Preconditions
from fdesl_tasks.registry.retention import prune
from fdesl_tasks.storage import keys
from tests.monitoring import ledgers
from tests.support.site import NEW, OLD, day


def pruned(site, grace=0, dry_run=False):
    return prune(site.stream.store, site.stream.settings, 1, timedelta(hours=grace), dry_run=dry_run)


@pytest.fixture
def aged(site):
    """Labels on the first four days, an overlap on the tenth, and the new features alone until the 18th."""
    site.configure(training={"current_days": 1, "labelled_days": 1}, features={"retire_after_days": 1})
    for number in range(1, 19):
        site.land(number, OLD if number < 10 else OLD + NEW if number == 10 else NEW, labelled=number < 5)
    site.run(*range(1, 19))
    return site


def test_pruning_keeps_all_that_the_next_adaptation_and_a_pin_need(aged, tmp_path):
    site, store, first = aged, aged.stream.store, aged.day(2).model_version
    twin, everything = site.copy(tmp_path / "twin"), site.snapshot("")

    planned = pruned(site, dry_run=True)
    assert site.snapshot("") == everything
    assert pruned(site) == planned
    assert planned.days == tuple(day(number) for number in (1, 5, 6, 11, 12, 13, 14, 15))
    assert site.snapshot("").keys() == everything.keys() - {entry.key for entry in planned.objects}
    assert (site.manifest(12), site.manifest(12, "rows"), store.list(f"rows/day={day(12)}")) == (
        None,
        None,
        [],
    )
    assert [found.verdict for found in site.status.days] == [found.verdict for found in twin.status.days]
    assert not pruned(site).objects

    for each in (site, twin):
        each.land(19, NEW, shift=3.0)
        assert each.run(19).trained == "edm"
    assert site.scores(19).equals(twin.scores(19))
    assert controls.rollback(store).live == site.day(18).model_version
    controls.pin(store, first)
    pruned(site)
    assert store.get(f"models/{first}/model.onnx")

    with pytest.raises(FdeslError, match="no stored rows"):
        rescore(site.stream, day(12))
    site.run(12)
    assert (site.scores(12), site.scores(12, "rows").height) == (None, 150)
    rescore(site.stream, day(12), twin.day(12).model_version)
    assert site.scores(12).equals(twin.scores(12))


def test_old_versions_lose_their_files_and_keep_their_cards(site):
    site.configure(training={"current_days": 1, "labelled_days": 1}, features={"retire_after_days": 1})
    for number in range(1, 9):
        site.land(number, labelled=True, rows=40)
    site.run(*range(1, 9))
    pruned(site)
    first = site.day(2).model_version
    assert list(site.snapshot(f"models/{first}/")) == [f"models/{first}/card.json"]


def test_a_run_under_way_is_left_alone_and_a_dead_one_is_swept(site):
    site.start()
    assert [entry.key.split("/", 3)[-1] for entry in pruned(site).objects] == ["gate/taught.parquet"]
    site.land(3)
    pruned(site)  # the rows that training left for the gate
    run, _ = ingest(site.stream, day(3))
    assert not pruned(site, grace=1).objects
    swept = [entry.key for entry in pruned(site).objects]
    assert swept
    assert all(run.id in key for key in swept)


def marked_days(site, ledger, keep_days, window=()):
    """What a prune would take from a ledger written by hand."""
    store = site.stream.store
    store.put(keys.LEDGER, ledger.encode())
    state = FeatureState(window=Window(days=window, old={}, new=(), paired_rows=0) if window else None)
    basis = Preconditions(state_run=None, own_run=None, old=False)
    Detection(
        verdict="stable",
        reasons=(),
        features=(),
        state=state,
        drift=None,
        basis=basis,
        grounds="",
        parent=None,
        repeat=False,
    ).save(store, ledger.state_before(date.max))
    return prune(store, site.stream.settings, keep_days, timedelta(0), dry_run=True).days


@pytest.mark.parametrize("verdict", ["no_data", "stable"])
def test_a_far_later_day_does_not_age_the_others(site, verdict):
    ledger = ledgers.ledger(*["stable"] * 60).with_day(day(400), ledgers.entry(verdict))
    assert marked_days(site, ledger, 90) == ()


def test_only_the_last_window_keeps_the_days_before_it(site):
    ledger = ledgers.ledger(*(["stable"] * 15 + ["evolving"] * 2 + ["evolved"]) * 5)
    assert marked_days(site, ledger, 1, (day(88), day(89))) == tuple(map(day, range(1, 67)))
