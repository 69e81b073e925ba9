"""Hourly files: the last one lands a few minutes after midnight, when the night has begun."""

import os
from datetime import timedelta

import pytest

from fdesl_tasks.errors import NotReadyError
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.night.wait import check_ready
from tests.support.site import OLD, day, sensed


def after_midnight(site, number, minutes):
    return site.stream.settings.end_of(day(number)) + timedelta(minutes=minutes)


def deliver(site, number, minutes, hour):
    file = site.write(number, sensed(number, OLD)[0][hour::24].write_csv(), f"{hour}.csv")
    os.utime(file, (0, after_midnight(site, number, minutes).timestamp()))


def test_a_night_waits_as_long_as_the_last_files_took(site):
    deliver(site, 1, -35, hour=22)
    deliver(site, 1, 25, hour=23)
    deliver(site, 1, 12 * 60, hour=21)  # a correction
    site.run(1)
    deliver(site, 2, -35, hour=22)
    with pytest.raises(NotReadyError, match="up to 35 minutes after midnight"):
        check_ready(site.stream, day(2), now=after_midnight(site, 2, 30))
    assert check_ready(site.stream, day(2), now=after_midnight(site, 2, 35)).listing.files
    site.configure(complete={"grace_minutes": 0})
    assert check_ready(site.stream, day(2), now=after_midnight(site, 2, 0)).listing.files


def test_a_file_that_missed_its_night_raises_an_alert(site):
    for number in 1, 2:
        deliver(site, number, -35, hour=22)
    site.run(1)
    deliver(site, 1, 25, hour=23)
    site.run(2)
    [alert] = alerts_of(site.stream, site.ledger, day(2))
    assert (alert.cause, alert.command) == (f"stale:{day(1)}", site.stream.command_for(day(1)))
