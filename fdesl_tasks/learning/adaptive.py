"""The estimator that adapts a classifier to new features, and the loader of saved models."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import ModelError, TrainingError
from fdesl_tasks.learning import devices, frames, tuning
from fdesl_tasks.learning.accuracy import LabelAccuracy, check_label_accuracy
from fdesl_tasks.learning.adaptation import with_all_classes
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.competition import compete
from fdesl_tasks.learning.edm.recipes import Recipe, recipe_of
from fdesl_tasks.learning.edm.theory import Theory, Trace, evaluate, training_curves
from fdesl_tasks.learning.fitted import FittedModel, OverlapLabels
from fdesl_tasks.learning.history import TimedRows, as_learnt
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.stages import read_stages
from fdesl_tasks.learning.supervised import SupervisedClassifier
from fdesl_tasks.learning.teacher import Teacher, ask_teacher, assess_teacher, stated_accuracy
from fdesl_tasks.learning.upgrades import read_model
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Indices, Mixture

ROWS_IN_A_CHUNK = 10_000


class EDMClassifier(Model):
    """Carries a classifier from old features to new ones, through unlabelled rows that have both.

    Args:
        preset: "default", "paper" for the published setup, or a `Recipe`.
        half_life: A previous row counts half as much for every this many rows after it. None is no decay.
        random_state: The same seed gives the same model.
        device: "auto", "cuda" or "cpu".
        max_rows: More labelled rows are sampled. The stages without labels are sampled to 10,000 at most.
        id_column, time_column: The columns that say of which thing each row is, and when. They are no
            features, and every frame must have them. Each id's history is used if labels show it to help.

    Attributes:
        overlap_labels_: The old-space model's class for each row of `evolving`.
        overlap_agreement_: How often the new space agrees with the old on held-out overlap rows.
        overlap_held_out_: The positions in `evolving` of rows that training never saw. A short overlap
            has none to spare.
    """

    _trace: Trace | None = None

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
        self.random_state = random_state
        self.device = device
        self.max_rows = max_rows
        self.id_column = id_column
        self.time_column = time_column

    def fit(
        self,
        previous: frames.Frame,
        labels: frames.Labels,
        *,
        evolving: frames.Frame,
        current: frames.Frame | None = None,
        label_accuracy: LabelAccuracy | None = None,
    ) -> Self:
        """Trains on the three stages. Columns hold numbers or words and match by name. NaN is no reading.

        Args:
            previous: Rows with the old columns, oldest first.
            labels: One for each previous row, by position.
            evolving: Rows with both the old and the new columns.
            current: Rows with the columns that the model is to read. It may have no rows yet.
                None stands for the columns of `evolving` that `previous` lacks.
            label_accuracy: If the labels are another model's predictions, its (accuracy, low, high).

        Raises:
            TrainingError: If the stages cannot give a model, as with too little overlap.
            DeviceError: If the device is "cuda" and there is no GPU.
        """
        later = None if current is None else self._timed(current, "current")
        stages = self._timed(previous, "previous"), self._timed(evolving, "evolving"), later
        return self._fit(*stages, labels, label_accuracy)

    def fit_from(
        self,
        model: Teacher,
        *,
        evolving: frames.Frame,
        current: frames.Frame | None = None,
        teacher_accuracy: float | LabelAccuracy | None = None,
    ) -> Self:
        """Carries a classifier that is already fitted across, with no labelled rows. It is left unchanged.

        Args:
            model: Anything with `predict_proba` and `feature_names_in_`.
            evolving: Rows with all of its columns, and the new ones.
            current: As for `fit`. None stands for the columns of `evolving` that `model` does not read.
            teacher_accuracy: The accuracy of `model` on rows like the overlap's, or (accuracy, low, high).
                Without it, that is estimated from its answers.

        Raises:
            TrainingError: If it cannot classify the overlap, or as for `fit`.
        """
        stated = None if teacher_accuracy is None else stated_accuracy(teacher_accuracy)
        pairs = self._timed(evolving, "evolving")
        later = None if current is None else self._timed(current, "current")
        pairs = replace(pairs, features=pairs.features.reset_index(drop=True))
        answers = ask_teacher(
            model, pairs.features, later.features if later else None, np.random.default_rng(self.random_state)
        )
        with devices.one_thread():
            accuracy = stated or assess_teacher(answers.rows, answers.probabilities)
        classes = frames.class_array(frames.label_codes(answers.classes, len(answers.classes))[0])
        asked = replace(pairs[answers.rows.index.to_numpy()], features=answers.rows)
        self._fit(asked, pairs, later, answers.labels, accuracy, classes)
        self._fitted.summary["teacher"] = {
            "kind": type(model).__name__,
            "rows": len(answers.rows),
            "estimated_accuracy": accuracy[0],
            "accuracy_interval": list(accuracy[1:]),
            "missing_classes": classes[~np.isin(classes, self._trained_classes)].tolist(),
        }
        return self

    def _fit(
        self,
        previous: TimedRows,
        evolving: TimedRows,
        current: TimedRows | None,
        labels: frames.Labels,
        label_accuracy: LabelAccuracy | None,
        classes: NDArray[Any] | None = None,
    ) -> Self:
        """`classes` are sorted, and may hold more than the labels do."""
        device, recipe = devices.choose_device(self.device), recipe_of(self.preset)
        if self.half_life is not None and not self.half_life > 0:
            raise TrainingError(f"half_life must be a positive number of rows, not {self.half_life}.")
        check_label_accuracy(label_accuracy)
        frames.check_max_rows(self.max_rows)
        rng = np.random.default_rng(self.random_state)
        given = {"previous": previous, "evolving": evolving} | ({"current": current} if current else {})
        rows = {"current": 0} | {what: len(each.ids) for what, each in given.items()}
        seen = as_learnt(given, labels, use_history=recipe.competitors, oldest_first=bool(self.half_life))
        stages = read_stages(
            seen.rows["previous"],
            seen.labels,
            seen.rows["evolving"],
            seen.rows.get("current"),
            rng,
            self.half_life,
            self.max_rows,
            in_time_order=seen.persistence is not None,
        )
        adapted, device = devices.train_on(
            device, self.device, rng, partial(compete, stages, seen.context, seen.rows_a_stay, recipe)
        )
        classes = stages.classes if classes is None else classes
        if len(classes) > len(stages.classes):
            adapted = with_all_classes(adapted, np.searchsorted(classes, stages.classes), len(classes))
        order = seen.orders["evolving"]
        with devices.one_thread():
            overlap_codes = _classify(adapted.teacher, seen.rows["evolving"], stages.old)[order.argsort()]

        baseline, mixture, columns = (
            adapted.baseline.given_labels(label_accuracy),
            adapted.mixture,
            stages.new,
        )
        rows["held_out"] = len(stages.held_out)
        own = stages.without(seen.context)
        summary = self._common_summary("edm", classes, columns, mixture, baseline, device.type, rows) | {
            "preset": self.preset if isinstance(self.preset, str) else "custom",
            "recipe": asdict(recipe),
            "columns": {
                "old": len(set(own.old.sources[own.old_columns])),
                "new": len(set(own.new.sources[own.new_columns])),
                "late": len(set(own.new.sources[own.late_columns])),
                "surviving": len(set(own.new.sources[own.survivors])),
            },
            "previous_accuracy": adapted.evidence.previous_accuracy,
            "overlap_agreement": adapted.evidence.agreement,
            "chance_agreement": adapted.evidence.chance,
            "survivors_share": adapted.survivors_share,
            "context_share": adapted.context_share,
            "trees_share": adapted.trees_share,
            "strangeness": adapted.novelty,
        }
        overlap = OverlapLabels(overlap_codes, np.sort(order[stages.held_out]))
        fitted = FittedModel(
            mixture, columns.names, columns.words, summary, baseline, adapted.references, overlap
        )
        self._adopt(seen.completed(fitted, "current" if rows["current"] else "evolving"), device.type)
        self._trace = adapted.trace
        self._trained_classes = stages.classes
        return self

    def theory(self, loss: str = "hinge", delta: float = 0.05) -> Theory:
        """Gives the terms of Theorem 1, with freshly trained adversaries. Their sum is only a diagnostic.

        Args:
            loss: "hinge", "squared" or "epsilon_insensitive".
            delta: The theorem holds with probability 1 − delta.
        """
        with devices.one_thread():
            return evaluate(self._require_trace(), loss, delta)

    def curves(self, loss: str = "hinge") -> dict[str, list[float]]:
        """Gives the previous risk, the discrepancy and its terms over training, beside a list of `step`s."""
        return training_curves(self._require_trace(), loss)

    def staged_predictions(self) -> pd.DataFrame:
        """Gives h's classes at each step of `curves`: a column a step, and a row for each current row.

        A current stage of over 1,000 rows is thinned evenly.
        """
        checkpoints = self._require_trace().checkpoints
        codes = {one.step: one.new.target.argmax(dim=1).cpu().numpy() for one in checkpoints}
        return pd.DataFrame({step: self._trained_classes[column] for step, column in codes.items()})

    def summary(self) -> dict[str, Any]:
        """Describes the model in plain JSON. The first call computes "theory" and "curves"."""
        check_is_fitted(self)
        if "theory" not in self._fitted.summary:
            self._fitted.summary.update({"theory": asdict(self.theory()), "curves": self.curves()})
        return super().summary()

    def _saved_parameters(self) -> dict[str, Any]:
        half_life = None if self.half_life is None else float(self.half_life)
        return super()._saved_parameters() | {
            "preset": self._fitted.summary["preset"],
            "half_life": half_life,
        }

    def _adopt(self, fitted: FittedModel, device: str) -> None:
        super()._adopt(fitted, device)
        assert fitted.overlap is not None
        self.overlap_labels_ = frames.class_array(fitted.carried.classes)[fitted.overlap.overlap_codes]
        self.overlap_held_out_ = fitted.overlap.overlap_held_out
        self.overlap_agreement_ = fitted.summary["overlap_agreement"]

    def _require_trace(self) -> Trace:
        check_is_fitted(self)
        if self._trace is None:
            raise ModelError("A loaded model has no training rows. Read the theory and curves in summary().")
        return self._trace


def _classify(teacher: Mixture, evolving: pd.DataFrame, old: ModelColumns) -> Indices:
    """Labels the whole overlap a chunk at a time, as training may have seen only a sample of it."""
    chunks = (
        evolving.iloc[start : start + ROWS_IN_A_CHUNK] for start in range(0, len(evolving), ROWS_IN_A_CHUNK)
    )
    readings = (old.readings(chunk, "evolving") for chunk in chunks)
    return np.concatenate([forward.probabilities(teacher, part).argmax(axis=1) for part in readings])


def load_model(blob: bytes) -> EDMClassifier | SupervisedClassifier:
    """Gives the fitted estimator, on the CPU.

    Raises:
        ModelError: If the blob is damaged, or was not written by `to_bytes`.
    """
    fitted = read_model(blob)
    model = (EDMClassifier if fitted.summary["method"] == "edm" else SupervisedClassifier)(
        **fitted.parameters
    )
    if fitted.summary.get("preset") == "custom":
        model.set_params(preset=Recipe(**fitted.summary["recipe"]))
    model._adopt(fitted, "cpu")
    return model
