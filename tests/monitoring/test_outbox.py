from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from fdesl_tasks.monitoring.alerts import FAILURE, failure
from fdesl_tasks.monitoring.outbox import deliver
from fdesl_tasks.storage import LocalStore
from tests.support.site import day

ALERT = failure("dock", day(1), "train_edm", "No GPU.", None)


class Crash(BaseException):
    pass


@pytest.fixture
def store(tmp_path):
    return LocalStore(tmp_path)


def down(alert):
    raise ConnectionError("refused")


def test_a_cause_is_sent_once_until_it_is_over(store):
    sent = []
    for _ in range(3):
        deliver(store, [ALERT], {"webhook": sent.append})
    assert sent == [ALERT]
    deliver(store, [], {"webhook": sent.append}, over={FAILURE})
    deliver(store, [ALERT], {"webhook": sent.append})
    assert sent == [ALERT, ALERT]


def test_racing_runs_send_it_once(store):
    sent = []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: deliver(store, [ALERT], {"webhook": sent.append}), range(8)))
    assert sent == [ALERT]


def test_a_destination_that_was_down_gets_it_later_and_the_others_at_once(store):
    slack, email = [], []
    deliver(store, [ALERT], {"slack": down, "email": email.append})
    assert email == [ALERT]
    deliver(store, [], {"slack": slack.append, "email": email.append})
    assert slack == email == [ALERT]


def test_a_destination_that_stays_down_is_given_up(store):
    tries = []
    for _ in range(20):
        deliver(store, [ALERT], {"slack": lambda alert: down(tries.append(alert))})
    assert len(tries) == 7


def test_a_run_that_dies_while_sending_loses_nothing(store):
    def die(alert):
        raise Crash

    sent = []
    with pytest.raises(Crash):
        deliver(store, [ALERT], {"webhook": die})
    deliver(store, [], {"webhook": sent.append}, now=datetime.now(UTC) + timedelta(days=1))
    assert sent == [ALERT]


def test_the_outbox_stays_small_and_remembers_a_lasting_cause(store, monkeypatch):
    monkeypatch.setattr("fdesl_tasks.monitoring.outbox._REMEMBERED", 5)
    sent = []
    for night in range(30):
        deliver(store, [ALERT, ALERT.replace(cause=f"rejected:{night}")], {"webhook": sent.append})
    assert sent.count(ALERT) == 1
    assert store.read("reports/outbox.json").count(b"@webhook") <= 6
