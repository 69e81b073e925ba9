import os
from datetime import UTC, datetime, timedelta

from fdesl_tasks.night.wait import check_ready, has_stalled
from fdesl_tasks.registry.failures import record_failure
from fdesl_tasks.storage import keys
from tests.support.site import day


def test_a_long_wait_goes_on_only_while_the_days_before_it_do(site):
    site.land(1)
    check_ready(site.stream, day(1))
    limit, now = timedelta(hours=18), datetime.now(UTC)
    assert not has_stalled(site.stream, now - 2 * limit, limit)

    os.utime(site.stream.store.url(keys.LEDGER), ((now - 2 * limit).timestamp(),) * 2)
    assert has_stalled(site.stream, now - 2 * limit, limit)
    assert not has_stalled(site.stream, now - limit / 2, limit)

    record_failure(site.stream, day(1), "ingest", None)
    assert has_stalled(site.stream, now - 2 * limit, limit)
