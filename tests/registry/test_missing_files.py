"""No run commits what a prune takes, and what a store has lost is made again from the landed files."""

import os
import re
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.night import promote, score
from fdesl_tasks.registry.retention import prune
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.local import LocalStore
from tests.support.site import day, shared_site

pytestmark = pytest.mark.xdist_group("missing")


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def _nights(tmp_path_factory):
    """Copies after days 2 and 3, each of which takes in labels and trains."""
    with shared_site(tmp_path_factory) as site:
        copies = {}
        for number in range(1, 5):
            site.land(number, labelled=number < 3)
        for number in (1, 2, 3):
            site.run(number)
            copies[number] = site.copy(site.folder.with_name(str(number)))
    return copies


@pytest.fixture
def after(_nights, site):
    return lambda number: site.take_over(_nights[number])


def pruned(site, hours=0, keep_days=90):
    return prune(site.stream.store, site.stream.settings, keep_days, timedelta(hours=hours), dry_run=False)


def just_before(patch, owner, name, action):
    """Once."""
    real = getattr(owner, name)

    def late(*arguments, **options):
        patch.setattr(owner, name, real)
        action()
        return real(*arguments, **options)

    patch.setattr(owner, name, late)


def kill():
    raise Killed


def lose(site, prefix):
    lost = [entry.key for entry in site.stream.store.list(prefix)]
    assert lost
    site.stream.store.delete(lost)


def assert_whole(site):
    """By what a consumer reads, and by what the next night does."""
    assert site.stream.store.get(site.read_json("live.json")["model"])
    for found in site.ledger.accepted():
        assert site.scores(found.day, "rows").height == 150
        assert found == day(1) or site.accuracy(found.day) > 0.9
    assert site.run(4).estimated_accuracy > 0.8
    assert site.day(1).labelled_rows == 150


def test_a_prune_spares_the_old_model_files_that_a_rerun_is_using(after, monkeypatch):
    site = after(2)
    just_before(monkeypatch, promote, "promote", kill)
    with pytest.raises(Killed):
        site.run(3)
    for file in (site.folder / "store").rglob("*"):
        os.utime(file, (0, 0))
    just_before(monkeypatch, promote, "promote", lambda: pruned(site, hours=48))
    assert site.run(3).candidate.outcome == "promoted"
    assert_whole(site)


@pytest.mark.parametrize("deletes", ["at once", "after the night"])
@pytest.mark.parametrize("written", [1, 2], ids=["verdict", "scores"])
def test_a_prune_without_grace_just_before_a_night_commits(after, monkeypatch, written, deletes):
    site, swap, pending, writes = after(2), LocalStore.swap, [], []

    def racing(store, key, *rest):
        writes.extend([key] * (key == keys.LEDGER))
        if key == keys.LEDGER and len(writes) == written:
            with monkeypatch.context() as patch:
                if deletes != "at once":
                    patch.setattr(LocalStore, "delete", lambda _, doomed: pending.extend(doomed))
                pruned(site)
        swap(store, key, *rest)

    monkeypatch.setattr(LocalStore, "swap", racing)
    with suppress(FdeslError):
        site.run(3)
    assert len(writes) > written
    assert site.run(3).candidate.outcome == "promoted"
    site.stream.store.delete(pending)
    assert_whole(site)


def test_a_rescore_publishes_no_pruned_files(after, monkeypatch):
    site = after(3)
    just_before(monkeypatch, score, "publish_scores", lambda: pruned(site))
    with suppress(FdeslError):
        score.rescore(site.stream, day(3))
    assert site.accuracy(3) > 0.9


@pytest.mark.parametrize(
    "lost",
    [
        "models/",
        "models/{live}/weights",
        f"labels/day={day(1)}/",
        f"runs/day={day(3)}/",
        f"rows/day={day(2)}/",
        f"scores/day={day(2)}/",
    ],
)
def test_repair_names_a_command_that_makes_the_lost_files_again(after, fdesl, lost):
    site = after(3)
    lose(site, lost.format(live=site.live))
    code, output = fdesl("repair", "site")
    assert (code, "sound" in output) == (1, False)
    [command] = re.findall(r"`fdesl ([^`]+)`", output)
    assert fdesl(*command.split())[0] == 0
    assert "sound" in fdesl("repair", "site")[1]
    assert_whole(site)


def test_repair_finds_weights_that_were_cut_short(after, fdesl):
    site = after(3)
    site.stream.store.put(key := keys.ModelFiles(site.live).weights, site.stream.store.read(key)[:50])
    code, output = fdesl("repair", "site")
    assert (code, site.live in output, "fdesl rebuild" in output) == (1, True, True)


@pytest.mark.parametrize(
    ("last", "commands"),
    [
        (2, [f"run site --day {day(2)} --force"]),
        (2, [f"forget site --day {day(2)}", f"run site --day {day(2)}"]),
        (3, ["rollback site", f"run site --day {day(3)} --force"]),
        (3, ["rebuild site"]),
    ],
    ids=["force", "forget", "rollback", "rebuild"],
)
def test_a_night_that_has_lost_all_its_files(after, fdesl, last, commands):
    site = after(last)
    fdesl("pin", "site")
    for prefix in (f"models/{site.live}/", f"labels/day={day(last - 1)}/"):
        lose(site, prefix)
    for area in ("runs", "rows", "scores"):
        lose(site, f"{area}/day={day(last)}/")
    for command in commands:
        code, output = fdesl(*command.split())
        assert code == 0, output
    site.run(3)
    assert_whole(site)


def test_a_lost_model_is_trained_from_stored_rows_if_their_landed_files_have_expired(after, fdesl):
    site = after(3)
    for area, number in (("landing", 1), ("labels", 1), ("landing", 2), ("labels", 2)):
        shutil.rmtree(site.folder / area / str(day(number)))
    lose(site, "models/")
    assert fdesl("rebuild", "site")[0] == 0
    assert "sound" in fdesl("repair", "site")[1]
    assert_whole(site)
