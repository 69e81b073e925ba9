import subprocess
import sys

import pytest

from fdesl_tasks.ingest.names import is_data_file


@pytest.mark.parametrize("name", ["reads.csv", "dock 1.csv", "dock+1.csv", "hour=03/part-0", "_reads.csv"])
def test_data_files(name):
    assert is_data_file(name)


@pytest.mark.parametrize(
    "name",
    [
        "_SUCCESS",
        "a/_SUCCESS",
        ".part-0.crc",
        "part.crc",
        "dock/",
        "",
        "dock_$folder$",
        "a.csv.tmp",
        "_temporary/0/a",
        ".git/x",
        "~$a.csv",
    ],
)
def test_markers_and_unfinished_files(name):
    assert not is_data_file(name)


def test_listing_files_does_not_load_polars():
    code = "import sys, fdesl_tasks.ingest.names; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
