"""Sends each cause once to each destination.

A message is claimed by a conditional write, sent, and then marked. So racing runs send it once, and one that
could not be sent goes with a later night. Only a crash between sending and marking repeats it.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.errors import ConflictError
from fdesl_tasks.monitoring.alerts import Alert
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import Record, decode

log = logging.getLogger(__name__)

Sender = Callable[[Alert], None]

# A claim this old was made by a run that has died.
_CLAIM_LASTS = timedelta(minutes=10)
_MOST_TRIES = 7
_REMEMBERED = 200
_ROUNDS = 20


class Message(Frozen):
    alert: Alert
    destination: str
    tries: int = 0
    claimed_by: str | None = None
    claimed_at: datetime | None = None

    @property
    def name(self) -> str:
        return f"{self.alert.cause}@{self.destination}"


class Outbox(Record):
    waiting: tuple[Message, ...] = ()
    done: tuple[str, ...] = ()
    """The names of the messages that were sent or given up. Those whose cause stood last come last."""


def deliver(
    store: Store,
    alerts: Sequence[Alert],
    senders: Mapping[str, Sender],
    *,
    over: Collection[str] = (),
    now: datetime | None = None,
) -> None:
    """Sends what is news, and what earlier nights could not send. Causes that are `over` may alert again."""
    me, moment = keys.new_id(), now or datetime.now(UTC)
    messages = [Message(alert=alert, destination=name) for alert in alerts for name in senders]

    def claim(outbox: Outbox) -> Outbox:
        standing = {message.name for message in messages}
        done = [name for name in outbox.done if name.partition("@")[0] not in over]
        done = sorted(done, key=standing.__contains__)[-_REMEMBERED:]
        waiting = {
            message.name: message for message in (*messages, *outbox.waiting) if message.name not in done
        }
        claimed = (
            message.replace(claimed_by=me, claimed_at=moment)
            if message.claimed_at is None or moment - message.claimed_at >= _CLAIM_LASTS
            else message
            for message in waiting.values()
            if message.destination in senders
        )
        return Outbox(waiting=tuple(claimed), done=tuple(done))

    mine = [message for message in _update(store, claim).waiting if message.claimed_by == me]
    for message in sorted(mine, key=lambda message: message.alert.day):
        _settle(store, message, send(message.alert, message.destination, senders[message.destination]))


def send(alert: Alert, destination: str, sender: Sender) -> bool:
    """A destination that is down must not fail the night, nor keep the alert from the others."""
    try:
        sender(alert)
    except Exception as error:
        log.error("The alert %s did not reach the %s: %s", alert.cause, destination, error)
        return False
    return True


def _settle(store: Store, message: Message, sent: bool) -> None:
    def change(outbox: Outbox) -> Outbox:
        if message not in outbox.waiting:
            return outbox
        others = tuple(other for other in outbox.waiting if other != message)
        if sent or message.tries + 1 >= _MOST_TRIES:
            return Outbox(waiting=others, done=(*outbox.done, message.name))
        return outbox.replace(
            waiting=(*others, message.replace(tries=message.tries + 1, claimed_by=None, claimed_at=None))
        )

    _update(store, change)


def _update(store: Store, change: Callable[[Outbox], Outbox]) -> Outbox:
    for _ in range(_ROUNDS):
        seen = store.get(keys.OUTBOX)
        before = decode(Outbox, seen.data, store.url(keys.OUTBOX)) if seen else Outbox()
        after = change(before)
        try:
            if after != before:
                store.swap(keys.OUTBOX, after.encode(), seen)
        except ConflictError:
            continue
        return after
    raise ConflictError(f"{store.url(keys.OUTBOX)} keeps changing under this run. Try again later.")
