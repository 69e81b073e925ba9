"""Brings a stream's mirrors into line with its ledger, and records those that cannot be reached."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.extras import require_extra
from fdesl_tasks.registry.outages import TITLES, record_outage
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import printable, sentence

log = logging.getLogger(__name__)

_MOST_CHARACTERS = 500


@dataclass(frozen=True)
class SyncResult:
    mirror: str
    ok: bool
    detail: str


def _delta(stream: Stream) -> str:
    require_extra("delta", "`publish.delta`")
    from fdesl_tasks.integrations import delta

    return delta.sync(stream)


def _mlflow(stream: Stream) -> str:
    require_extra("mlflow", "The setting `mlflow`")
    from fdesl_tasks.integrations import mlflow

    assert stream.settings.mlflow
    return mlflow.sync(stream, stream.settings.mlflow)


_SYNCS: dict[str, Callable[[Stream], str]] = {"delta": _delta, "mlflow": _mlflow}


def sync_mirrors(stream: Stream, among: Collection[str] = tuple(_SYNCS)) -> list[SyncResult]:
    """A mirror's failure is never raised. It is logged, and stands in the ledger until a sync succeeds."""
    results = [_attempt(stream, mirror) for mirror in stream.settings.mirrors if mirror in among]
    for result in results:
        record_outage(stream.store, result.mirror, None if result.ok else result.detail)
        if not result.ok:
            log.warning(
                "%s is behind. %s The next night or `fdesl sync %s` catches up.",
                TITLES[result.mirror],
                result.detail,
                stream.name,
            )
    return results


def _attempt(stream: Stream, mirror: str) -> SyncResult:
    try:
        return SyncResult(mirror, True, _SYNCS[mirror](stream))
    except FdeslError as error:
        return SyncResult(mirror, False, str(error))
    except Exception as error:  # these libraries raise anything, down to a bare Exception
        log.debug("Cannot sync %s.", mirror, exc_info=True)
        words = re.sub(r"(?:\x1b\[[\d;]*m|[\s↳])+", " ", f"{type(error).__name__}: {error}").strip()
        return SyncResult(mirror, False, sentence(printable(words)[:_MOST_CHARACTERS]))
