"""Servers that a test starts, watches and ends, with all of their descendants."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest


class Processes:
    def __init__(self, logs):
        self.logs = logs
        self._running = {}
        self._listeners_before = _listeners()

    def start(self, name, command, **options):
        """In a session of its own, so that Ctrl-C reaches only the test, which then cleans up."""
        with (self.logs / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )

    def finish(self, name, command, **options):
        self.start(name, command, **options)
        if self._running[name].wait(600):
            self.check()
        del self._running[name]

    def check(self):
        for name, process in self._running.items():
            if process.poll() is not None:
                log = self.logs / f"{name}.log"
                pytest.fail(f"{name} has stopped. The end of {log}:\n{log.read_text()[-3000:]}")

    def listening(self):
        """The addresses on which any of them accepts connections.

        Airflow's task supervisors hide their sockets from all but root, so every new socket without a
        visible owner counts too.
        """
        owners = {None, *(member.pid for name in self._running for member in self.family(name))}
        return {each.laddr for each in _listeners() - self._listeners_before if each.pid in owners}

    def kill(self, name):
        """As when its machine loses power: all are frozen first, so that none can report another's end."""
        family = self.family(name)
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    end(member)
        process = self._running.pop(name)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(
                process.pid, signal.SIGKILL
            )  # those that were forked in the meantime, or orphaned before
        process.wait()

    def stop(self, name, request):
        """For a server that must be let clean up."""
        if name in self._running:
            self._running[name].send_signal(request)
            with suppress(subprocess.TimeoutExpired):
                self._running[name].wait(30)

    def family(self, name):
        with suppress(psutil.NoSuchProcess):
            if self._running[name].poll() is None:
                parent = psutil.Process(self._running[name].pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._running)):
            self.kill(name)


def _listeners():
    return {each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN}
