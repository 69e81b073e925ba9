"""An `fdesl run` that is killed cannot record its failure, so it is on record beforehand."""

import json
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.rules import find_problems
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.entries import Process
from fdesl_tasks.registry.failures import noting_process
from tests.support.site import day

DIES = """
import os, signal
from fdesl_tasks.cli import main
from fdesl_tasks.ingest.reader import FileReader
FileReader.read = lambda _: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def failed_days(site, ledger):
    return [
        problem.day for problem in find_problems(site.stream, ledger) if problem.cause.startswith("failed")
    ]


@pytest.mark.integrations
def test_status_shows_a_killed_run_until_the_day_is_run_again(site, fdesl):
    site.land(1)
    command = site.command("run", "site", "--day", day(1))[1:]
    assert subprocess.run([sys.executable, "-c", DIES, *command]).returncode == -9
    [concern] = json.loads(fdesl("status", "site", "--json", "--config", site.config)[1])["attention"]
    assert "killed" in concern["problem"]
    assert f"--day {day(1)}" in concern["command"]
    site.run(1)
    assert (site.ledger.running, failed_days(site, site.ledger)) == ({}, [])


def test_a_run_that_is_under_way_or_has_ended_by_itself_is_not_killed(site):
    with noting_process(site.stream.store, day(1)):
        assert (list(site.ledger.running), failed_days(site, site.ledger)) == ([day(1)], [])
    with pytest.raises(ValueError, match="own"), noting_process(site.stream.store, day(1)):
        raise ValueError("its own")
    assert site.ledger.running == {}


def test_a_day_is_unfinished_only_once_its_run_has_ended(site):
    def stop(step):
        if step == "score":
            raise InterruptedError

    site.land(1)
    with noting_process(site.stream.store, day(1)):
        with pytest.raises(InterruptedError):
            run_day(site.stream, day(1), on_step=stop)
        found = health(site.stream, site.ledger, site.stream.settings.end_of(day(1)))
        assert (site.status.attention, found.headline) == ((), f"The run of {day(1)} is under way.")
    assert [item.problem for item in site.status.attention] == ["Its run has not reached the scores."]


def test_one_whose_process_is_gone_is_killed(site):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        process = Process(host=socket.gethostname(), pid=ended.pid, since=datetime.now(UTC))
    assert failed_days(site, site.ledger.replace(running={day(1): process})) == [day(1)]


@pytest.mark.parametrize(("hours", "failed"), [(1, []), (5, [day(1)])])
def test_one_on_another_machine_is_judged_by_the_time_outs(site, hours, failed):
    process = Process(host="elsewhere", pid=1, since=datetime.now(UTC) - timedelta(hours=hours))
    assert failed_days(site, site.ledger.replace(running={day(1): process})) == failed
