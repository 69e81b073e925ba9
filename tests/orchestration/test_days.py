from datetime import datetime

import pytest

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.orchestration.context import day_of


@pytest.mark.parametrize(
    ("zone", "asked", "logical", "fired", "expected"),
    [
        pytest.param("Asia/Tokyo", None, "03-02T15:00", "03-03T15:00", "03-03", id="scheduled, east"),
        pytest.param("America/Denver", None, "03-08T07:00", "03-09T06:00", "03-08", id="a 23-hour day"),
        pytest.param("UTC", None, "03-03T00:00", "06-01T12:00", "03-03", id="backfilled"),
        pytest.param("Asia/Tokyo", None, None, "03-15T16:00", "03-15", id="manual, no date"),
        pytest.param("UTC", None, "03-15T09:30", "03-15T09:30", "03-14", id="manual, dated now"),
        pytest.param("UTC", "2026-01-05", "03-15T09:30", "03-15T09:30", "01-05", id="asked for"),
    ],
)
def test_each_kind_of_run_picks_its_day(zone, asked, logical, fired, expected):
    settings = StreamSettings(kind="table", input="{day}/", timezone=zone)
    moments = [text and datetime.fromisoformat(f"2026-{text}Z") for text in (logical, fired)]
    assert str(day_of(settings, asked, *moments)) == f"2026-{expected}"
