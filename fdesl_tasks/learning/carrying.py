"""What both EDM estimators share: their settings, and how they read the three stages."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.edm.recipes import Recipe, recipe_of
from fdesl_tasks.learning.history import LearntRows, TimedRows
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.stages import StageReadings, read_stages
from fdesl_tasks.learning.teacher import rows_to_ask

Given = dict[str, TimedRows]
"""The caller's stages by name, `previous` first. There may be no `current`."""


class Adaptive(Model):
    """Carries a model from old features to new ones, through unlabelled rows that have both.

    Args:
        preset: "default", "paper" for the published setup, or a `Recipe`.
        half_life: A previous row counts half as much for every this many rows after it. None is no decay.
        max_rows: More labelled rows are sampled. The stages without labels are sampled to 10,000 at most.
    """

    def __init__(
        self,
        *,
        preset: str | Recipe = "default",
        half_life: float | None = None,
        random_state: int | None = None,
        device: str = "auto",
        max_rows: int = tuning.MAX_ROWS,
        id_column: str | None = None,
        time_column: str | None = None,
    ) -> None:
        self.preset = preset
        self.half_life = half_life
        super().__init__(
            random_state=random_state,
            device=device,
            max_rows=max_rows,
            id_column=id_column,
            time_column=time_column,
        )

    def _begin(self) -> tuple[torch.device, np.random.Generator]:
        if self.half_life is not None and not self.half_life > 0:
            raise TrainingError(f"half_life must be a positive number of rows, not {self.half_life}.")
        return super()._begin()

    def _given(self, previous: frames.Frame, evolving: frames.Frame, current: frames.Frame | None) -> Given:
        stages = {"previous": previous, "evolving": evolving} | (
            {} if current is None else {"current": current}
        )
        return {what: self._timed(rows, what) for what, rows in stages.items()}

    def _asked(
        self, teacher: Any, evolving: frames.Frame, current: frames.Frame | None, method: str
    ) -> tuple[Given, pd.DataFrame]:
        """The stages, in which the overlap rows that a `teacher` can answer stand in for the previous one."""
        pairs = self._timed(evolving, "evolving")
        later = {} if current is None else {"current": self._timed(current, "current")}
        rows = rows_to_ask(
            teacher,
            method,
            pairs.features.reset_index(drop=True),
            later["current"].features if later else None,
            np.random.default_rng(self.random_state),
        )
        return {
            "previous": replace(pairs[rows.index.to_numpy()], features=rows),
            "evolving": pairs,
            **later,
        }, rows

    def _stages(self, seen: LearntRows, rng: np.random.Generator, most: int) -> StageReadings:
        previous, evolving, current = seen.rows["previous"], seen.rows["evolving"], seen.rows.get("current")
        in_order = seen.persistence is not None
        return read_stages(
            previous, seen.labels, evolving, current, rng, self.half_life, most, in_time_order=in_order
        )

    def _row_counts(self, seen: LearntRows, stages: StageReadings) -> dict[str, int]:
        return (
            {"current": 0}
            | {what: len(rows) for what, rows in seen.rows.items()}
            | {"held_out": len(stages.held_out)}
        )

    def _edm_summary(self, seen: LearntRows, stages: StageReadings) -> Any:
        return {
            "preset": self.preset if isinstance(self.preset, str) else "custom",
            "recipe": asdict(recipe_of(self.preset)),
            "columns": stages.without(seen.context).counts(),
        }

    def _saved_parameters(self) -> dict[str, Any]:
        half_life = None if self.half_life is None else float(self.half_life)
        return super()._saved_parameters() | {
            "preset": self._fitted.summary["preset"],
            "half_life": half_life,
        }
