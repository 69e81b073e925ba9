"""The set-up that the manual shows: keys in UTC, and a stream in another zone."""

import gzip
import json
from datetime import timedelta

import pytest
import yaml

from fdesl_tasks.errors import DayFailedError, NotReadyError
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.night.validate import validate
from fdesl_tasks.night.wait import check_ready
from tests.ingest.landing import DAY, at
from tests.packaging.examples import example


@pytest.fixture
def deliver(site):
    """Lands an object of two reads for each hour of three days."""

    def deliver(zone, name="dock-reads-1-{:%F-%H-%M-%S}-5a2c6f3e-1b7d-4c59-9a0e-7f1d2b3c4d5e.gz"):
        (settings,) = yaml.safe_load(example("firehose.yaml"))["streams"].values()
        site.configure(**settings | {"input": "landing/{day:%Y/%m/%d}/", "timezone": zone})
        for hour in range(-24, 48):
            time = at(minute=5) + timedelta(hours=hour)
            reads = ({"epc": epc, "time": f"{time:%FT%TZ}", "antenna": 1, "rssi": -50} for epc in "AB")
            file = site.folder / f"landing/{time:%Y/%m/%d/%H}" / name.format(time)
            file.parent.mkdir(parents=True)
            file.write_bytes(gzip.compress("".join(map(json.dumps, reads)).encode()))

    return deliver


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Tokyo", "Asia/Kolkata"])
@pytest.mark.parametrize("named", [{}, {"name": "reads.gz"}], ids=["by name", "by folder"])
def test_a_local_day_takes_its_hours_from_two_folders(site, deliver, zone, named):
    deliver(zone, **named)
    _, result = ingest(site.stream, DAY)
    assert (result.counts.files, result.counts.accepted, result.counts.quarantined) == (24, 48, 0)


def test_the_day_waits_for_the_last_buffer(site, deliver):
    deliver("America/Chicago")
    midnight = site.stream.settings.end_of(DAY)
    with pytest.raises(NotReadyError, match="20 minutes after midnight"):
        check_ready(site.stream, DAY, now=midnight + timedelta(minutes=15))
    assert check_ready(site.stream, DAY, now=midnight + timedelta(minutes=20)).missing == ()
    site.configure(complete={"grace_minutes": 2})
    assert check_ready(site.stream, DAY, now=midnight + timedelta(minutes=2)).missing == ()


@pytest.mark.parametrize("named", [{}, {"name": "reads.gz"}], ids=["by name", "by folder"])
def test_keys_in_utc_never_cost_a_nearby_zone_its_last_hour(site, deliver, named):
    deliver("Europe/Athens", **named)
    site.configure(folder_timezone=None)
    with pytest.raises(DayFailedError, match="Set `folder_timezone: UTC`"):
        validate(site.stream, *ingest(site.stream, DAY))
    site.configure(folder_timezone="UTC")
    run, result = ingest(site.stream, DAY)
    validate(site.stream, run, result)
    assert result.counts.accepted == 48


def test_a_wrong_clock_is_not_taken_for_keys_in_utc(site, deliver):
    deliver("UTC")
    site.configure(folder_timezone=None)
    read = {"epc": "A", "time": f"{at() - timedelta(hours=3):%FT%TZ}", "antenna": 1, "rssi": -50}
    (site.folder / f"landing/{DAY:%Y/%m/%d}/00/late.json").write_text(json.dumps(read))
    run, result = ingest(site.stream, DAY)
    validate(site.stream, run, result)
    assert result.counts.quarantined == 1
