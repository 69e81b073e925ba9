"""Brings a stream's mirrors into line with its ledger, and records those that cannot be reached."""

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from fdesl_tasks.common.packages import require_extra
from fdesl_tasks.common.text import printable, sentence
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.registry.failures import TITLES, record_mirror_failure
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_MOST_CHARACTERS = 500


@dataclass(frozen=True)
class CheckResult:
    subject: str
    ok: bool
    detail: str


def check_mirrors(stream: Stream) -> Iterator[CheckResult]:
    """Reaches each mirror, and writes nothing to it."""
    return (_attempt(stream, mirror, "check") for mirror in stream.settings.mirrors)


def sync_mirrors(stream: Stream, among: Collection[str] = tuple(TITLES)) -> list[CheckResult]:
    """A mirror's failure is never raised. It is logged, and stands in the ledger until a sync succeeds."""
    results = [_attempt(stream, mirror, "sync") for mirror in stream.settings.mirrors if mirror in among]
    for result in results:
        record_mirror_failure(stream.store, result.subject, None if result.ok else result.detail)
        if not result.ok:
            log.warning(
                "%s is behind. %s The next night or `fdesl sync %s` catches up.",
                TITLES[result.subject],
                result.detail,
                stream.name,
            )
    return results


def _attempt(stream: Stream, mirror: str, action: Literal["sync", "check"]) -> CheckResult:
    """A mirror's module and its extra have its name."""
    try:
        require_extra(mirror, TITLES[mirror])
        module = import_module(f"fdesl_tasks.integrations.{mirror}")
        return CheckResult(mirror, True, getattr(module, action)(stream))
    except FdeslError as error:
        return CheckResult(mirror, False, str(error))
    except Exception as error:  # these libraries raise anything, down to a bare Exception
        log.debug("Cannot sync %s.", mirror, exc_info=True)
        words = re.sub(r"(?:\x1b\[[\d;]*m|[\s↳])+", " ", f"{type(error).__name__}: {error}").strip()
        return CheckResult(mirror, False, sentence(printable(words)[:_MOST_CHARACTERS]))
