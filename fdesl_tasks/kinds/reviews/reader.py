"""Product reviews. An observation is a product's rating by one reviewer, with the votes that it got."""

import re
from collections.abc import Sequence

import polars as pl

from fdesl_tasks.ingest.layouts import Layout
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import OBSERVATIONS, TIME_NAMES, FileReader
from fdesl_tasks.ingest.values.numbers import is_no_reading, large_numbers, small_numbers
from fdesl_tasks.ingest.values.text import as_text

PRODUCT_NAMES = ("parent_asin", "asin", "product_id", "item_id", "product", "item", "id")

LAYOUT = Layout(
    "reviews",
    needs={
        "id": PRODUCT_NAMES,
        "reviewer": ["reviewer_id", "user_id", "customer_id", "reviewer", "user"],
        "rating": ["rating", "overall", "star_rating", "stars", "score"],
        "time": ["unixReviewTime", "timestamp", *TIME_NAMES, "review_time", "review_date"],
    },
    may_have={"helpful": ["helpful", "helpful_votes", "helpful_vote", "vote"], "votes": ["total_votes"]},
)

_ASIN = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]")
_RATING_AND_TIME = re.compile(r"\d([.,]\d+)? \d{9,13}(\.0)?")
_PAIR = r"^\s*[\[(]\s*(?P<helpful>[\d.]+)\s*[,; ]\s*(?P<votes>[\d.]+)\s*[\])]\s*$"


def _most(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)


class ReviewReader(FileReader):
    known_layouts = (LAYOUT,)
    id_names = PRODUCT_NAMES
    schema = pl.Schema({**OBSERVATIONS, "helpful": pl.Int64(), "votes": pl.Int64()})

    def headerless(self, rows: Sequence[Sequence[str]]) -> Sequence[str]:
        """The ratings-only files: 2014 starts with the reviewer, and 2018 with the product."""
        tails = [" ".join(cell.strip() for cell in row[2:]).strip() for row in rows]
        if self.settings.header or not _most([_RATING_AND_TIME.fullmatch(tail) for tail in tails]):
            return self.settings.header
        first, second = (_most([_ASIN.fullmatch(row[at].strip()) for row in rows]) for at in (0, 1))
        if first == second:
            raise self.source.refusal(
                "has no header, and its ids do not show whether the product or the reviewer comes first. "
                "Set `header` to [user, item, rating, time] or [item, user, rating, time].",
                1,
            )
        return ("item", "user", "rating", "time") if first else ("user", "item", "rating", "time")

    def read(self) -> tuple[list[pl.DataFrame], pl.DataFrame]:
        """A broken row can hold a review's text or its author's name, so values with words are withheld."""
        records, rejected = super().read()
        return records, rejected.with_columns(
            pl.when(~pl.col("value").str.contains(r"\p{L}{2}")).then("value")
        )

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        records = self.times(cells, quarantine).with_columns(
            id=self.names(cells, quarantine, "id"),
            feature=self.names(cells, quarantine, "reviewer"),
            value=quarantine.require(small_numbers(cells["rating"]), "rating", "is not a number"),
        )
        lowest, highest = self.own.rating_range
        self.source.assumed["unit"] = f"ratings from {lowest:g} to {highest:g}"
        reason = f"rating is outside {lowest:g} to {highest:g} (see `rating_range`)"
        quarantine.reject(~records["value"].is_between(lowest, highest), reason, "rating")
        return records.with_columns(**self._votes(cells, quarantine))

    def _votes(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> dict[str, pl.Series]:
        """Later dumps count only the helpful votes, which are then all the votes that are known."""
        nothing = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        written = {role: as_text(cells.get_column(role, default=nothing)) for role in ("helpful", "votes")}
        pair = written["helpful"].str.extract_groups(_PAIR).struct.unnest()
        counts = {}
        for role, text in written.items():
            text = pair[role].fill_null(text)
            number = large_numbers(text)
            counts[role] = number.cast(pl.Int64, strict=False)
            failing = (counts[role].ne_missing(number) | number.is_null()) & ~is_no_reading(text, ())
            quarantine.reject(failing, f"{role} is not a count", role if role in cells.columns else "helpful")
        helpful = counts["helpful"].fill_null(0).clip(0)
        return {"helpful": helpful, "votes": counts["votes"].fill_null(0).clip(helpful)}
