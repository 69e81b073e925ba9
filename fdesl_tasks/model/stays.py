"""Joins an id's consecutive rows of one predicted class into stays."""

import polars as pl


def stays_of(pieces: pl.DataFrame, longest_gap: float | None) -> pl.DataFrame:
    """Joins single rows, or stays that were found apart, and sorts the result by id and time.

    Args:
        pieces: `id`, `prediction`, `start` and `end` as times or seconds, the number of `rows`, and their
            mean `confidence`. Any `first` and `last` are carried along.
        longest_gap: A silence of more seconds ends a stay, since nothing says where the thing was meanwhile.
    """
    pieces = pieces.drop_nulls(["id", "start"]).sort("id", "start", maintain_order=True)
    start, end, own = pl.col("start"), pl.col("end"), pl.col("id", "prediction")

    def seconds(span: pl.Expr) -> pl.Expr:
        return span.dt.total_microseconds() / 1e6 if pieces["start"].dtype.is_temporal() else span

    begins = pl.any_horizontal(own != own.shift())
    if longest_gap is not None:
        begins |= seconds(start - end.shift()) > longest_gap
    stays = pieces.group_by(stay=begins.fill_null(True).cum_sum(), maintain_order=True).agg(
        own.first(),
        start.first(),
        end.last(),
        seconds(end.last() - start.first()).alias("seconds"),
        ((pl.col("confidence").cast(float) * pl.col("rows")).sum() / pl.sum("rows")).alias("confidence"),
        pl.sum("rows"),
        *([pl.first("first"), pl.last("last")] if "first" in pieces.columns else []),
    )
    return stays.drop("stay")
