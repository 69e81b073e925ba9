"""Runs two nights of a large reviews stream, from files to checked rows, beside a tenth as many reviews."""

import argparse
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.sites import night
from benchmarks.timing import in_fresh_process

DAYS = date(2026, 3, 1), date(2026, 3, 2)


def reviews(day: date, count: int) -> pl.DataFrame:
    """As in the Amazon dumps of 2023. A few products and a few reviewers have many of them."""
    rng = np.random.default_rng(day.toordinal())
    midnight = np.datetime64(day, "ms").astype(int)
    return pl.DataFrame(
        {
            "rating": rng.integers(1, 6, count).astype(float),
            "text": pl.repeat("Does what it says, and came on time.", count, eager=True),
            "parent_asin": (rng.random(count) ** 2 * count / 10).astype(int),
            "user_id": (rng.random(count) ** 3 * count / 2).astype(int),
            "timestamp": midnight + rng.integers(0, 86_400_000, count),
            "helpful_vote": rng.poisson(1, count),
        }
    ).with_columns(
        ("B" + pl.col("parent_asin").cast(pl.String).str.zfill(9)).alias("parent_asin"),
        ("A" + pl.col("user_id").cast(pl.String).str.zfill(27)).alias("user_id"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1_000_000, help="a day")
    args = parser.parse_args()
    for count in (args.reviews // 10, args.reviews):
        with tempfile.TemporaryDirectory() as name:
            for day in DAYS:
                (landing := Path(name, "landing", str(day))).mkdir(parents=True)
                reviews(day, count).write_ndjson(landing / "reviews.jsonl")
                print(f"{count:>9,} reviews  {day}  {in_fresh_process(night, Path(name), day, 'reviews')}")


if __name__ == "__main__":
    main()
