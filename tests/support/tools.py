"""Programs and ports for tests."""

import os
import shutil
import socket
import time

import pytest


def find(program):
    """A program's path, or None. In CI, where all are installed, a missing one fails."""
    path = shutil.which(program)
    if path is None and os.environ.get("FDESL_REQUIRE_TOOLS"):
        pytest.fail(f"{program} is not on PATH")
    return path


def need(program):
    return find(program) or pytest.skip(f"{program} is not on PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Gave up waiting for {what}")
        time.sleep(pause)
    return found
