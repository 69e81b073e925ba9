"""A stream in the middle of an overlap, whose every name and bad cell holds markup."""

import polars as pl
import pytest
import yaml

from tests.support.site import NEW, OLD, Site, remember_fits, sensed

FEATURE = "<img/src=x/onerror=window.hit=1>{{7*7}}"
LABEL = "<b>north</b>"
FILE = "<u>rows.csv"
CELL = "</script><script>window.hit=1</script>\x1b[2J"
ID = "<marquee>tag</marquee>"

SUITE = {
    "expectations": [
        {
            "type": "expect_column_values_to_match_regex",
            "severity": "warning",
            "description": "<marquee>Ids start with d.</marquee>",
            "kwargs": {"column": "id", "regex": "^d"},
        }
    ]
}


def land(site, number, features, *, labelled=False, bad_cells=0):
    rows, labels = sensed(number, features)
    rows = rows.cast(pl.String).rename({name: FEATURE + name for name in features if name[1:] == "1"})
    for row in range(bad_cells):
        rows[row, "time"] = CELL
    rows[-1, "id"] = ID
    site.write(number, rows.write_csv(), FILE)
    if labelled:
        site.label(number, labels.with_columns(pl.col("label").replace("north", LABEL)))


def marked_site(folder):
    site = Site(folder)
    suite = folder / "expectations" / "streams" / "site.yaml"
    suite.parent.mkdir(parents=True)
    suite.write_text(yaml.safe_dump(SUITE))
    land(site, 1, OLD, labelled=True)
    land(site, 2, OLD, bad_cells=2)
    land(site, 4, OLD + NEW)
    with pytest.MonkeyPatch.context() as patch:
        remember_fits(patch)
        site.run(1, 2, 3, 4)
    return site
