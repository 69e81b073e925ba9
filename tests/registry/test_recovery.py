"""A ledger that is lost, damaged, out of date or newer than this release. `stored` has no copy of it yet."""

import json

import pytest

from fdesl_tasks.registry import controls
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.storage import keys
from tests.support.site import day

COMMANDS = (
    "check",
    "status site",
    "history site",
    "run site --day 2026-03-08",
    "prune site --grace-hours 0",
    "rollback site",
    "unpin site",
    "rescore site --day 2026-03-07",
    "report site",
    "forget site --day 2026-03-07",
    "rebuild site",
)


def test_a_store_without_its_ledger_is_refused_by_every_command(stored, fdesl):
    stored.stream.store.delete([keys.LEDGER])
    before = stored.snapshot("")
    for command in COMMANDS:
        code, output = fdesl(*command.split())
        assert (code, "fdesl repair site" in output) == (1, True), command
    assert stored.snapshot("") == before


@pytest.mark.parametrize("left", ["nothing", "half", "an empty record", "an old backup"])
def test_repair_restores_all_from_the_copy(stored, fdesl, left):
    store, old = stored.stream.store, stored.stream.store.read(keys.LEDGER)
    ledger = controls.pin(store, stored.day(3).model_version, reason="The audit.")
    damaged = {"half": old[:999], "an empty record": b"{}", "an old backup": old}.get(left)
    store.put(keys.LEDGER, damaged) if damaged else store.delete([keys.LEDGER])
    assert "fdesl repair site" in fdesl("prune", "site")[1]

    code, output = fdesl("repair", "site")
    assert (code, "from its copy" in output, "Could not" in output) == (0, True, False)
    assert (stored.ledger, stored.live) == (ledger, ledger.live)
    assert list(stored.snapshot(f"{keys.BACKUPS}replaced").values()) == ([damaged] if damaged else [])
    assert "The ledger is sound" in fdesl("repair", "site")[1]


def test_without_a_copy_it_rebuilds_what_the_files_allow(stored, fdesl):
    before, public = stored.ledger, stored.snapshot()
    stored.stream.store.delete([keys.LEDGER])
    code, output = fdesl("repair", "site")
    assert code == 0
    assert "Could not be restored: The times and reasons of rollbacks" in output
    assert f"rejected: {day(5)}" in output

    after = stored.ledger
    assert (after.live, after.pinned, after.lineage) == (before.live, True, before.lineage)
    assert (after.labels, after.days[day(5)].verdict) == (before.labels, "rejected")
    for accepted in before.accepted():
        found, was = after.days[accepted], before.days[accepted]
        grade = found.grade and found.grade.replace(per_class={}, classes=())  # measured anew, in more detail
        assert found.replace(grade=grade) == was.replace(announced=None)
    assert "scores of 0 days" in fdesl("prune", "site", "--grace-hours", 0)[1]
    assert stored.snapshot() == public


def test_a_ledger_that_was_begun_anew_prunes_nothing_and_is_filled_in(stored, fdesl):
    public = stored.snapshot()
    stored.stream.store.put(keys.LEDGER, Ledger(first_day=day(8)).encode())
    assert "does not know the published scores" in fdesl("prune", "site", "--grace-hours", 0)[1]
    assert fdesl("repair", "site")[0] == 0
    assert (stored.snapshot(), stored.ledger.live) == (public, stored.live)


def test_fields_of_a_later_release_are_kept(stored):
    newer = stored.read_json(keys.LEDGER)
    entry = newer["days"][str(day(4))]
    for part in (newer, entry, entry["scores"], entry["accepted"]["drift"], newer["history"][0]):
        part["later"] = {"unknown": [1]}
    stored.stream.store.put(keys.LEDGER, json.dumps(newer).encode())
    controls.unpin(stored.stream.store)
    stored.run(4)
    assert stored.stream.store.read(keys.LEDGER).count(b'"later"') == 5


def test_a_value_of_a_later_release_is_not_taken_for_damage(stored, fdesl):
    store = stored.stream.store
    update_ledger(store, lambda ledger: ledger)
    store.put(keys.LEDGER, newer := store.read(keys.LEDGER).replace(b'"edm"', b'"unheard_of"'))
    assert all("Upgrade fdesl" in fdesl(command, "site")[1] for command in ("unpin", "repair"))
    assert store.read(keys.LEDGER) == newer
