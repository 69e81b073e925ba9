"""The ledger's entries for a step, a process or a mirror that did not finish."""

from datetime import datetime

from fdesl_tasks.common.frozen import Frozen


class Failure(Frozen):
    """A step that broke, as opposed to a day that was rejected."""

    step: str
    cause: str
    command: str
    at: datetime


class Process(Frozen):
    """An `fdesl run` that has begun a day. One that is killed cannot say so, and leaves this behind."""

    host: str
    pid: int
    since: datetime


class MirrorFailure(Frozen):
    """A mirror that could not be brought up to date."""

    since: datetime
    cause: str
