"""The real hardware replacement in the WiFi data, from the last labelled days to its end."""

import os
from datetime import date
from pathlib import Path

import pytest

from benchmarks import streams
from benchmarks.tables import table_stream
from fdesl_tasks.registry.ledger import read_ledger

DATA = os.environ.get("FDESL_DATA_DIR")
pytestmark = [
    pytest.mark.integrations,
    pytest.mark.skipif(not DATA, reason="FDESL_DATA_DIR is not set"),
    pytest.mark.xdist_group("wifi"),
]


@pytest.mark.parametrize(("name", "floor"), [("wifi-swap", 0.8), ("wifi", 0.92)])
def test_it_is_carried_across(tmp_path, name, floor):
    kind, land = streams.STREAMS[name]
    truth, stream, last = land(Path(DATA), tmp_path), table_stream(tmp_path, kind=kind), date(2017, 5, 18)
    streams.run_days(stream, date(2017, 3, 30), last)
    accepted = read_ledger(stream.store).accepted()
    assert {str(day): found.verdict for day, found in accepted.items()} == {
        "2017-03-30": "stable",
        "2017-04-20": "stable",
        "2017-05-02": "evolving",
        "2017-05-03": "evolving",
        "2017-05-18": "evolved",
    }
    assert accepted[date(2017, 5, 2)].attempt.method == "edm"
    assert streams.grade(stream, truth[truth["day"] <= last]) >= floor
