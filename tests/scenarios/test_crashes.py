"""Wherever a run dies, consumers see whole days, and a rerun ends where an undisturbed run does."""

import itertools
import signal
import subprocess
import sys

import pytest

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.local import LocalStore
from tests.support.site import day

# Runs the command line, and kills it as soon as it has written a key with a given ending.
KILLED_AFTER = """
import os, signal, sys
from fdesl_tasks.cli import main
from fdesl_tasks.storage.local import LocalStore

ending = sys.argv.pop(1)
def fatal(write):
    def then_die(self, key, *rest):
        write(self, key, *rest)
        if key.endswith(ending):
            os.kill(os.getpid(), signal.SIGKILL)
    return then_die
LocalStore.put, LocalStore.swap = fatal(LocalStore.put), fatal(LocalStore.swap)
main()
"""


class Crash(BaseException):
    """Nothing catches it, so nothing tidies up."""


def crash_at(patch, fatal):
    writes = itertools.count()

    def failing(write):
        def maybe(*arguments):
            if next(writes) >= fatal:
                raise Crash
            return write(*arguments)

        return maybe

    for name in ("put", "swap"):
        patch.setattr(LocalStore, name, failing(getattr(LocalStore, name)))


def assert_whole(site, number):
    scores = site.scores(number)
    assert scores is None or scores["id"].equals(site.scores(number, "rows")["id"])
    assert scores is None or scores.height == 150
    assert site.live is None or site.stream.store.get(site.read_json("live.json")["model"])


@pytest.mark.integrations
@pytest.mark.parametrize("number", [2, 3, 4], ids=["labelled", "evolving", "evolved"])
def test_a_failure_at_every_write_in_turn(site, tmp_path, number):
    site.land_a_replacement()
    site.run(*range(1, number))
    calm = site.copy(tmp_path / "calm")
    calm.run(number)
    same_day = calm.outcome()
    calm.run(*range(number, 5))

    for fatal in itertools.count():
        twin = site.copy(tmp_path / f"crash-{fatal}")
        with pytest.MonkeyPatch.context() as patch:
            crash_at(patch, fatal)
            try:
                twin.run(number)
            except Crash:
                pass
            else:
                break
        assert_whole(twin, number)
        twin.run(number)
        assert twin.outcome() == same_day, f"after a failure at write {fatal}"
        if number < 4:  # the feature state that it left must serve the next night too
            twin.run(number + 1)
            assert twin.day(number + 1) == calm.day(number + 1).replace(accuracy=None, labelled_rows=0)
    assert fatal > 15


@pytest.mark.integrations
def test_real_kills(site, tmp_path):
    site.land_a_replacement()
    calm = site.copy(tmp_path / "calm")
    calm.run(1, 2, 3, 4)
    site.run(1)
    for number, ending in ((2, keys.LEDGER), (3, "model.onnx"), (4, "_SUCCESS")):
        arguments = site.command("run", site.name, "--day", day(number))[1:]
        killed = subprocess.run([sys.executable, "-c", KILLED_AFTER, ending, *arguments], capture_output=True)
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        assert_whole(site, number)
        site.run(number)
    assert site.outcome() == calm.outcome()


def test_a_write_that_lands_although_its_answer_is_lost(site, tmp_path, monkeypatch):
    site.land_a_replacement()
    calm = site.copy(tmp_path / "calm")
    calm.run(1, 2, 3, 4)
    swap = LocalStore.swap

    def retried_by_the_client(*arguments):
        swap(*arguments)
        raise ConflictError("The second try met the first.")

    monkeypatch.setattr(LocalStore, "swap", retried_by_the_client)
    site.run(1, 2, 3, 4)
    assert site.outcome() == calm.outcome()


def test_the_next_night_mends_a_manifest_that_was_never_written(site):
    site.start()
    site.stream.store.delete([keys.manifest(keys.SCORES, day(2)), keys.LIVE])
    site.run(3)
    assert (site.scores(2).height, site.live) == (150, site.ledger.live)
