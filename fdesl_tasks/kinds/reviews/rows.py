"""A row is a product on a day on which it was reviewed, built from a trailing window of reviews.

Its label by rule is the paper's measure: its ratings, weighted by how helpful their authors are.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.kinds.pivoting import pivot

_TIME = pl.Datetime("us", "UTC")
_REVIEWS = pl.Schema(
    {
        "id": pl.String(),
        "time": _TIME,
        "feature": pl.String(),
        "value": pl.Float64(),
        "helpful": pl.Int64(),
        "votes": pl.Int64(),
    }
)

WEIGHTED_RATING = (pl.col("value") * pl.col("weight")).sum() / pl.col("weight").sum()


def stacked(days: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The reviews of several days as one table, in order of time."""
    tables = [day.select(_REVIEWS.names()).cast(_REVIEWS) for day in days]
    return pl.concat([_REVIEWS.to_frame(), *tables]).sort(
        "time", "id", "feature", "votes", "helpful", "value"
    )


def weighted(reviews: pl.DataFrame) -> pl.DataFrame:
    """Each reviewer's last word on each product, with the reviewer's smoothed share of helpful votes."""
    latest = reviews.unique(["id", "feature"], keep="last", maintain_order=True)
    share = (pl.col("helpful").sum() + 1) / (pl.col("votes").sum() + 2)
    return latest.with_columns(weight=share.over("feature"))


def derive_labels(
    observations: Sequence[pl.DataFrame], ids: pl.Series, threshold: float | None
) -> pl.DataFrame:
    """Labels the products in `ids` as `high` or `low`, against the threshold or the median product."""
    products = weighted(stacked(observations)).group_by("id").agg(quality=WEIGHTED_RATING.round(9))
    quality = pl.col("quality")
    if threshold is not None:
        is_high = quality > threshold
    else:
        # Where most products have full marks, nothing lies above the median.
        is_high = (quality > quality.median()) | ((quality == quality.max()) & (quality > quality.min()))
    labels = products.select(
        "id",
        label=pl.when(is_high).then(pl.lit("high")).otherwise(pl.lit("low")),
        start=pl.lit(None, _TIME),
        end=pl.lit(None, _TIME),
    )
    return labels.filter(pl.col("id").is_in(ids.cast(pl.String).implode())).sort("id")


REVIEWER = "reviewer:"

_SUMMARIES = {
    "summary:mean": ("mean rating", pl.col("value").mean()),
    "summary:weighted_mean": (
        "mean weighted by (helpful + 1) / (votes + 2) of each reviewer",
        WEIGHTED_RATING,
    ),
}
"""Only means: a count or a lowest rating shifts as a shop grows, although its products stay the same."""


def product_rows(
    today: pl.DataFrame,
    history: Sequence[pl.DataFrame],
    settings: InputSettings,
    day: date,
    vocabulary: dict[str, Any],
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """A review that spills past the day's end waits in the history, and counts from the next day."""
    own, (start, end) = settings.kind_settings, settings.day_span(day)
    opens = settings.day_span(day - timedelta(days=own.window_days - 1))[0]
    time = pl.col("time")
    arrived, earlier = (
        stacked([today]).filter(time < end),
        stacked(history).filter(time >= opens, time < end),
    )
    reviewed = pl.concat([arrived["id"], earlier.filter(time >= start)["id"]]).implode()
    reviews = weighted(stacked([earlier, arrived])).filter(pl.col("id").is_in(reviewed))
    reviews = reviews.with_columns(time=pl.lit(start, reviews.schema["time"]))

    panel = vocabulary.get("reviewers", [])
    if not vocabulary.get("fixed"):
        panel = _panel(reviews["feature"], panel, own.max_reviewers, own.reviewer_turnover)
    summaries = reviews.group_by("id", "time").agg(
        summary.cast(pl.Float32).alias(name) for name, (_, summary) in _SUMMARIES.items()
    )
    ratings = pivot(
        reviews.filter(pl.col("feature").is_in(panel)).with_columns(feature=REVIEWER + pl.col("feature"))
    )
    return summaries.join(ratings, ["id", "time"], "left").sort("id"), {"reviewers": panel}


def _panel(raters: pl.Series, seated: Sequence[str], most: int, turnover: float) -> list[str]:
    """The reviewers who have a column.

    People come and go every day, and columns that did the same would never settle. So the panel stands
    until newcomers would hold enough of a fresh panel's ratings. Then they are seated together, beside
    the most active of the old members, which gives the overlap that a model can cross.
    """
    activity = raters.value_counts(name="ratings").sort("ratings", "feature", descending=[True, False])
    is_seated = pl.col("feature").is_in(seated)
    fresh = activity.head(most)
    held, possible = activity.filter(is_seated)["ratings"].sum(), fresh["ratings"].sum()
    if held >= (1 - turnover) * float(possible):
        return list(seated[:most])
    staying = activity.filter(is_seated).head(most // 2)
    joining = activity.filter(~is_seated).head(most - len(staying))
    return sorted([*staying["feature"], *joining["feature"]])


def recipe(window_days: int, vocabulary: dict[str, Any]) -> dict[str, Any]:
    return {
        "window_days": window_days,
        "feature": f"{REVIEWER}ID",
        "value": "the reviewer's latest rating in the window",
        "reviewers": vocabulary.get("reviewers", []),
        "summaries": {name: meaning for name, (meaning, _) in _SUMMARIES.items()},
    }
