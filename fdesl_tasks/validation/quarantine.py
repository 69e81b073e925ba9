"""The one check that needs no suite: too many of the lines were unreadable."""

import polars as pl


def too_many_bad_lines(quarantine: pl.DataFrame, read: int, limit: float) -> str:
    first = quarantine.row(0, named=True)
    return (
        f"{quarantine.height:,} of {read:,} lines are unreadable, above `validation.max_quarantined_share` "
        f"({limit:.0%}). The first is {first['file']}, line {first['line']}: {first['reason']}."
    )
