"""Product reviews. A row is a product on a day on which it was reviewed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from fdesl_tasks.kinds import DayRows, Kind, Settings, Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest.reader import FileReader


class ReviewsSettings(Settings):
    """Further keys of a stream of `kind: reviews`."""

    rating_range: tuple[float, float] = (1, 5)
    """The lowest and the highest rating. Reviews outside are quarantined."""
    window_days: int = Field(default=30, ge=1, le=366)
    """The days of reviews that make a product's row, its own day included."""
    max_reviewers: int = Field(default=256, ge=1, le=10_000)
    """The most reviewers who have a column at one time."""
    reviewer_turnover: float = Field(default=0.4, gt=0, lt=1)
    """Newcomers get their columns together, once they would hold this share of the ratings."""
    label_delay_days: int = Field(default=7, ge=1, le=366)
    """Without label files: the days to wait before a day's products are labelled by rule."""
    label_threshold: float | None = None
    """Without label files: a product is `high` above this weighted rating, or the median."""

    @field_validator("rating_range")
    @classmethod
    def _rises(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] >= bounds[1]:
            raise ValueError("give the lowest rating first, as in [1, 5]")
        return bounds


class ReviewsKind(Kind):
    settings_class = ReviewsSettings
    own: ReviewsSettings
    turns_over = True
    has_sensors = False
    one_example_per_id = True
    label_settings = frozenset({"label_delay_days", "label_threshold"})

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.reviews.reader import ReviewReader

        return ReviewReader

    @property
    def history_days(self) -> int:
        return max(self.own.window_days - 1, 1)

    @property
    def label_delay_days(self) -> int:
        return self.own.label_delay_days

    def derive_labels(self, observations: Sequence[pl.DataFrame], ids: pl.Series) -> pl.DataFrame:
        from fdesl_tasks.kinds.reviews.rows import derive_labels

        return derive_labels(observations, ids, self.own.label_threshold)

    def build_rows(
        self, observations: pl.DataFrame, day: date, history: Sequence[pl.DataFrame], vocabulary: Vocabulary
    ) -> DayRows:
        from fdesl_tasks.kinds.reviews.rows import product_rows

        return DayRows(*product_rows(observations, history, self.settings, day, vocabulary))

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        from fdesl_tasks.kinds.reviews.rows import recipe

        return super().row_recipe(vocabulary) | recipe(self.own.window_days, vocabulary)

    def vocabulary_of(self, recipe: Mapping[str, Any]) -> Vocabulary:
        return {"reviewers": recipe.get("reviewers", []), "fixed": True}
