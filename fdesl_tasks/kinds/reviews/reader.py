"""Product reviews. An observation is a product's rating by one reviewer, with the votes that it got."""

import hashlib
import re
from collections.abc import Sequence

import polars as pl

from fdesl_tasks.ingest.layouts import Layout, folded
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import OBSERVATIONS, TIME_NAMES, FileReader
from fdesl_tasks.ingest.values.numbers import is_no_reading, large_numbers, small_numbers
from fdesl_tasks.ingest.values.text import as_text, by_distinct

PRODUCT_NAMES = (
    "parent_asin",
    "asin",
    "product_id",
    "item_id",
    "product",
    "item",
    "id",
    "product_asin",
    "sku",
)
_ADDRESS = r"\S@\S+\.\S"
_PERSONAL_NAMES = ("author", "reviewer_name", "profile_name", "user_name", "author_name", "customer_name")

LAYOUT = Layout(
    "reviews",
    needs={
        "id": PRODUCT_NAMES,
        "reviewer": [
            "reviewer_id",
            "user_id",
            "customer_id",
            "reviewer",
            "user",
            "author_id",
            "profile_id",
            *_PERSONAL_NAMES,
        ],
        "rating": [
            "rating",
            "overall",
            "star_rating",
            "stars",
            "score",
            "review_rating",
            "review_stars",
            "review_score",
        ],
        "time": [
            "unixReviewTime",
            "timestamp",
            *TIME_NAMES,
            "review_time",
            "review_date",
            "reviewed_at",
            "reviewed_on",
            "date_posted",
        ],
    },
    may_have={
        "helpful": ["helpful", "helpful_votes", "helpful_vote", "vote", "helpful_count"],
        "votes": ["total_votes"],
    },
)

_ASIN = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]")
_RATING_AND_TIME = re.compile(r"\d([.,]\d+)? \d{9,13}(\.0)?")
_PAIR = r"^\s*[\[(]\s*(?P<helpful>[\d.]+)\s*[,; ]\s*(?P<votes>[\d.]+)\s*[\])]\s*$"
_RATING = r"(?P<rating>\d+(?:[.,]\d+)?)"
_RATING_IN_WORDS = (
    rf"(?i)^\D*{_RATING}\s*(?:stars?\s*)?(?:out of|of|von|sur|su|de|van|/)\s*(?P<best>\d+)\D*$",
    rf"^(?P<best>\d+)つ星のうち{_RATING}$",
    rf"(?i)^\D*{_RATING}[\s-]*(?:star|stern|étoile|estrella|stell|★)\D*$(?P<best>)",
    rf"(?i)^(?:rated|rating:?)\s*{_RATING}$(?P<best>)",
)
_DATE_IN_WORDS = (
    r"^\pL.*?\s((?:(?:\d\d?(?:\.|st|nd|rd|th)? (?:de )?\pL{3,}\.?,? (?:de )?"
    r"|\pL{3,}\.? \d\d?(?:st|nd|rd|th)?,? )\d{4}"
    r"|\d+[-/.]\d+[-/.]\d+)(?:,? (?:at )?\d\d?:\d\d.*)?)\W*$|^(\d{4}年\d\d?月\d\d?日)\pL"
)
_VOTES_IN_WORDS = (
    r"(?i)^(?P<helpful>\d[\d.,]*|one|eine|une?a?)\s(?:of (?P<votes>\d[\d.,]*)\s)?(?:pe|\pL+ found)"
)


def _most(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12]


def _ratings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each rating, and the best one on its scale where the cell says so, as `4.0 out of 5 stars` does."""
    ratings = small_numbers(cells)
    best = ratings.clear(len(ratings))
    if ratings.has_nulls():
        text = as_text(cells).str.strip_chars()
        for pattern in _RATING_IN_WORDS:
            found = text.str.extract_groups(pattern).struct.unnest()
            ratings = ratings.fill_null(small_numbers(found["rating"]))
            best = best.fill_null(found["best"].cast(pl.Float64, strict=False))
        ratings = ratings.fill_null(text.str.extract("^(★+)☆*$").str.len_chars().cast(pl.Float64))
    return ratings, best


class ReviewReader(FileReader):
    known_layouts = (LAYOUT,)
    id_names = PRODUCT_NAMES
    one_row_a_day = True
    reads_bundles = True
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
        if cells["time"].dtype == pl.String and cells["time"].str.contains(r"\pL{2}|日").any():
            dates = cells["time"].str.strip_chars().str.extract_groups(_DATE_IN_WORDS).struct.unnest()
            cells = cells.with_columns(time=pl.coalesce(*dates, "time"))
        lowest, highest = self.own.rating_range
        ratings, best = _ratings(cells["rating"])
        quarantine.reject(best != highest, f"rating is not out of {highest:g} (see `rating_range`)", "rating")
        records = self.times(cells, quarantine).with_columns(
            id=self.names(cells, quarantine, "id"),
            feature=self._reviewers(cells, quarantine),
            value=quarantine.require(ratings, "rating", "is not a number"),
        )
        self.source.assumed["unit"] = f"ratings from {lowest:g} to {highest:g}"
        reason = f"rating is outside {lowest:g} to {highest:g} (see `rating_range`)"
        quarantine.reject(~records["value"].is_between(lowest, highest), reason, "rating")
        return records.with_columns(**self._votes(cells, quarantine))

    def _reviewers(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        """People's names and addresses give digests, so that none is stored or published in a model."""
        column = folded(self.source.columns["reviewer"])
        holds_names = not self.settings.columns.reviewer and column in map(folded, _PERSONAL_NAMES)

        def masked(names: pl.Series) -> pl.Series:
            personal = (names if holds_names else names.filter(names.str.contains(_ADDRESS))).drop_nulls()
            return names.replace({name: _digest(name) for name in personal}) if len(personal) else names

        return by_distinct(self.names(cells, quarantine, "reviewer"), masked)

    def _votes(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> dict[str, pl.Series]:
        """Later dumps count only the helpful votes, which are then all the votes that are known."""
        nothing = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        written = {role: as_text(cells.get_column(role, default=nothing)) for role in ("helpful", "votes")}
        pair = written["helpful"].str.extract_groups(_PAIR).struct.unnest()
        if written["helpful"].str.contains(r"\pL").any():
            worded = written["helpful"].str.extract_groups(_VOTES_IN_WORDS).struct.unnest()
            pair = pair.select(pl.col(r).fill_null(worded[r].str.replace(r"^\pL+$", "1")) for r in written)
        counts = {}
        for role, text in written.items():
            text = pair[role].fill_null(text)
            number = large_numbers(text)
            counts[role] = number.cast(pl.Int64, strict=False)
            failing = (counts[role].ne_missing(number) | number.is_null()) & ~is_no_reading(text, ())
            quarantine.reject(failing, f"{role} is not a count", role if role in cells.columns else "helpful")
        helpful = counts["helpful"].fill_null(0).clip(0)
        return {"helpful": helpful, "votes": counts["votes"].fill_null(0).clip(helpful)}
