import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from fdesl_tasks.common import progress

WORK = """
import time
from fdesl_tasks.common import progress
from fdesl_tasks.cli.common import say
from fdesl_tasks.cli.progress_bars import showing_progress

with showing_progress(), progress.task("reading [red]a\\x1b[2J.csv", 4) as task:
    task.done, task.started = 1, task.started - 61
    with progress.task("too short to draw") as short:
        short.started += 3600
        say("a result")
        time.sleep(0.6)
"""


def shown(*, stderr_is_terminal):
    """What went to a terminal, and what to the pipes of standard output and standard error."""
    ours, theirs = pty.openpty()
    stderr, screen = theirs if stderr_is_terminal else subprocess.PIPE, b""
    environment = {"TERM": "xterm", "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", WORK], stdout=subprocess.PIPE, stderr=stderr, env=environment
    ) as work:
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 4096):
                screen += more
        os.close(ours)
        return screen.decode(), *work.communicate()


def test_a_terminal_gets_the_bars_and_a_pipe_the_results():
    screen, output, _ = shown(stderr_is_terminal=True)
    assert output == b"a result\n"
    assert re.search(r"reading \[red\]a\\x1b\[2J\.csv.* 25% .*0:01:01", screen)
    assert "too short" not in screen


def test_without_a_terminal_nothing_is_drawn():
    assert shown(stderr_is_terminal=False) == ("", b"a result\n", b"")


def test_a_loop_reports_until_it_ends_or_breaks():
    assert [progress.running()[-1].done for _ in progress.track("abc", "letters")] == [0, 1, 2]
    with pytest.raises(ZeroDivisionError):
        [1 / number for number in progress.track([1, 0, 1], "dividing")]
    assert not progress.running()
