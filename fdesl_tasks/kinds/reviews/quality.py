"""The paper's measure of a product: its ratings, weighted by how helpful their authors are."""

from collections.abc import Sequence

import polars as pl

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
