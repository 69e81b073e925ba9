"""Nights, reruns, corrections, rollbacks, prunes and an operator's mistakes in any order, and what holds."""

import shutil
import tempfile
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from fdesl_tasks.errors import DayFailedError, LedgerError, ModelError
from fdesl_tasks.labels.stored import regraded
from fdesl_tasks.night.running import rebuild
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.drafts import open_draft
from fdesl_tasks.registry.forgetting import forget
from fdesl_tasks.registry.recovery import repair
from fdesl_tasks.registry.retention import prune
from fdesl_tasks.registry.versions import read_card, read_onnx
from fdesl_tasks.storage import keys
from tests.support.site import NEW, OLD, Site, day, remember_fits, sensed

ROWS = 60
KEPT_DAYS = 2
FAR = 200
some_day = st.integers(0, 1000)


def features_of(number):
    return OLD if number < 5 else OLD + NEW if number < 7 else NEW


class Nights(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.site = Site(Path(tempfile.mkdtemp()))
        self.site.configure(training={"current_days": 1}, features={"retire_after_days": 1})
        self.site.land(1, rows=ROWS, labelled=True)
        self.site.land(2, rows=ROWS)
        self.site.run(1, 2)
        self.last, self.history, self.models, self.pin = 2, (), {}, None
        self.landed = {1: ROWS, 2: ROWS}
        self.read = dict(self.landed)
        self.scored = set()

    def teardown(self):
        if hasattr(self, "site"):
            shutil.rmtree(self.site.folder)

    def run(self, number, **options):
        with suppress(DayFailedError):  # a model from before the change, pinned after it, cannot score
            self.site.run(number, **options)
        self.read[number] = self.landed.get(number, 0)

    @rule(lands=st.sampled_from([True, True, True, False]), labelled=st.booleans())
    def night(self, lands, labelled):
        self.last += 1
        if lands:
            self.site.land(self.last, features_of(self.last), rows=ROWS, labelled=labelled)
            self.landed[self.last] = ROWS
        self.run(self.last)

    @rule(labelled=st.booleans())
    def two_nights(self, labelled):
        self.night(True, labelled)
        self.night(True, False)

    @rule(pick=some_day)
    def rerun(self, pick):
        number, site = pick % self.last + 1, self.site
        before, live, own = site.snapshot(), site.live, site.day(number).model_version
        same_input, old = self.read[number] == self.landed.get(number, 0), site.ledger.is_old(day(number))
        was_pruned = day(number) in site.ledger.days and site.ledger.days[day(number)].pruned
        self.run(number)
        if same_input and own and not was_pruned:
            assert site.snapshot() == before
        if same_input or old:
            assert site.live == live
            assert own in {None, site.day(number).model_version}

    @rule(pick=some_day)
    def late_file(self, pick):
        number = pick % self.last + 1
        count = self.landed.get(number, 0)
        rows = sensed(number, features_of(number), ROWS, seed=count + 1)[0]
        self.site.write(
            number, rows.with_columns(pl.col("id") + f"-{count}").write_csv(), f"late-{count}.csv"
        )
        self.landed[number] = count + ROWS

    @rule(pick=some_day)
    def late_labels(self, pick):
        self.site.label(sorted(self.site.truth)[pick % len(self.site.truth)])

    @rule(pick=some_day)
    def deleted_labels(self, pick):
        if folders := sorted((self.site.folder / "labels").iterdir())[1:]:
            shutil.rmtree(folders[pick % len(folders)])

    @rule(lands=st.booleans(), noticed_at_once=st.booleans())
    def mistaken_day(self, lands, noticed_at_once):
        site, live = self.site, self.site.live
        if lands:
            site.write(FAR, sensed(FAR, features_of(self.last), ROWS)[0].write_csv())
        with suppress(DayFailedError):
            site.run(FAR, force=True)
        if not noticed_at_once:
            self.night(True, False)
            self.pruning()
            live = live if lands else site.live  # only a day with data makes that night count as old
        found = forget(site.stream.store, site.stream.kind, day(FAR))
        assert site.live == live
        if found.held_back:
            rebuild(site.stream, open_draft(site.stream, found.held_back[0]))
            self.read |= {n: self.landed[n] for n in self.landed if day(n) >= found.held_back[0]}
        shutil.rmtree(site.folder / "landing" / str(day(FAR)), ignore_errors=True)
        assert (site.scores(FAR), max(site.ledger.days)) == (None, day(self.last))

    @rule()
    def pruning(self):
        site = self.site
        with_data = [(found.day - day(0)).days for found in site.status.days if found.counts.rows]
        prune(site.stream.store, site.stream.settings, KEPT_DAYS, timedelta(0), dry_run=False)
        self.scored &= set(with_data[-KEPT_DAYS:])
        self.models = {
            key: data
            for key, data in self.models.items()
            if key.endswith("card.json") and str(day(FAR)) not in key
        }

    @rule(left=st.sampled_from([None, b"", b"{}"]), with_copy=st.booleans())
    def lost_ledger(self, left, with_copy):
        site, store, before = self.site, self.site.stream.store, self.site.ledger
        store.delete([keys.LEDGER, *([keys.LEDGER_COPY] if with_copy else [])])
        if left is not None:
            store.put(keys.LEDGER, left)
        with pytest.raises(LedgerError):
            prune(store, site.stream.settings, 1, timedelta(0), dry_run=False)
        after = repair(store, partial(regraded, store)).ledger
        assert (after.live, after.pinned) == (before.live, before.pinned)
        if with_copy:
            self.history = ()
            for number in range(1, self.last + 1):  # nights without data leave no file to rebuild them from
                if day(number) not in after.days:
                    self.run(number, force=True)
        else:
            assert after == before

    @rule(hold=st.booleans())
    def rollback(self, hold):
        with suppress(ModelError):  # there may be nothing to go back to
            live = controls.rollback(self.site.stream.store, hold=hold).live
            self.pin = live if hold else None

    @rule(hold=st.booleans())
    def pin_or_unpin(self, hold):
        live = (controls.pin if hold else controls.unpin)(self.site.stream.store).live
        self.pin = live if hold else None

    @invariant()
    def history_only_grows_and_versions_never_change(self):
        history, models = self.site.ledger.history, self.site.snapshot("models/")
        assert history[: len(self.history)] == self.history
        assert self.models.items() <= models.items()
        self.history, self.models = history, models

    @invariant()
    def the_pointer_follows_the_history_and_the_pin(self):
        assert self.site.live == self.history_end() == (self.pin or self.site.live)

    @invariant()
    def no_live_model_and_no_score_within_retention_is_lost(self):
        store = self.site.stream.store
        assert read_onnx(store, read_card(store, self.site.live))
        scored = {number for number in self.read if self.site.scores(number) is not None}
        assert self.scored <= scored
        self.scored = scored

    @invariant()
    def status_agrees_with_the_store(self):
        site, status = self.site, self.site.status
        assert (status.live_model, status.pinned) == (site.live, site.read_json(keys.LIVE)["pinned"])
        told = {
            str(found.day): found.model_version
            for found in status.days
            if found.model_version and not site.ledger.days[found.day].scores.pruned
        }
        keys_of_manifests = (
            e.key for e in site.stream.store.list(keys.SCORES) if e.key.endswith(keys.MANIFEST)
        )
        manifests = map(site.read_json, keys_of_manifests)
        assert told == {manifest["day"]: manifest["model_version"] for manifest in manifests}

    def history_end(self):
        return self.site.ledger.history[-1].version

    @invariant()
    def scores_are_whole_and_come_before_learning(self):
        for number, count in self.read.items():
            if (scores := self.site.scores(number)) is None:
                continue
            assert scores["id"].equals(self.site.scores(number, "rows")["id"])
            assert scores.height == count or "stale" in self.site.manifest(number)["flags"]
            for version in set(scores["model_version"]):
                assert all(seen < str(day(number)) for seen in self.site.card(version)["labelled_days"])


@pytest.mark.integrations
def test_the_rules_hold_in_any_order_of_events(monkeypatch):
    remember_fits(monkeypatch)
    quick = settings(
        max_examples=4,
        stateful_step_count=16,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Nights, settings=quick)


def test_the_rules_hold_through_one_of_each_mistake(monkeypatch):
    """The random orders above are few, and need not hold every event."""
    remember_fits(monkeypatch)
    nights = Nights()
    nights.start()
    events = [
        lambda: nights.two_nights(labelled=True),
        lambda: nights.rollback(hold=False),
        lambda: nights.mistaken_day(lands=True, noticed_at_once=False),
        lambda: nights.deleted_labels(0),
        lambda: nights.late_file(1),
        lambda: nights.lost_ledger(b"{}", with_copy=False),
        lambda: nights.rerun(1),
        nights.pruning,
        lambda: nights.lost_ledger(None, with_copy=True),
        lambda: nights.night(lands=True, labelled=False),
    ]
    for event in events:
        event()
        nights.no_live_model_and_no_score_within_retention_is_lost()
        nights.status_agrees_with_the_store()
    nights.teardown()
