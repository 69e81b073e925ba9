"""The estimator that adapts a classifier to new features."""

from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import ModelError
from fdesl_tasks.learning import devices, frames
from fdesl_tasks.learning.accuracy import LabelAccuracy, check_label_accuracy
from fdesl_tasks.learning.adaptation import with_all_classes
from fdesl_tasks.learning.carrying import Adaptive, Given
from fdesl_tasks.learning.classifier import Classifier
from fdesl_tasks.learning.competition import compete
from fdesl_tasks.learning.edm.recipes import recipe_of
from fdesl_tasks.learning.edm.theory import Theory, Trace, evaluate, training_curves
from fdesl_tasks.learning.fitted import FittedModel, OverlapLabels
from fdesl_tasks.learning.history import as_learnt
from fdesl_tasks.learning.teacher import Teacher, ask_teacher, assess_teacher, stated_accuracy
from fdesl_tasks.model import forward


class EDMClassifier(Classifier, Adaptive):
    """Carries a classifier from old features to new ones, through unlabelled rows that have both.

    Attributes:
        overlap_labels_: The old-space model's class for each row of `evolving`.
        overlap_agreement_: How often the new space agrees with the old on held-out overlap rows.
        overlap_held_out_: The positions in `evolving` of rows that training never saw. A short overlap
            has none to spare.
    """

    _trace: Trace | None = None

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
        return self._fit(self._given(previous, evolving, current), labels, label_accuracy)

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
        given, rows = self._asked(model, evolving, current, "predict_proba")
        answers = ask_teacher(model, rows)
        with devices.one_thread():
            accuracy = stated or assess_teacher(answers.rows, answers.probabilities)
        classes = frames.class_array(frames.label_codes(answers.classes, len(answers.classes))[0])
        self._fit(given, answers.labels, accuracy, classes)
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
        given: Given,
        labels: frames.Labels,
        label_accuracy: LabelAccuracy | None,
        classes: NDArray[Any] | None = None,
    ) -> Self:
        """`classes` are sorted, and may hold more than the labels do."""
        (device, rng), recipe = self._begin(), recipe_of(self.preset)
        check_label_accuracy(label_accuracy)
        seen = as_learnt(given, labels, use_history=recipe.competitors, oldest_first=bool(self.half_life))
        stages = self._stages(seen, rng, self.max_rows)
        adapted, device = devices.train_on(
            device, self.device, rng, partial(compete, stages, seen.context, seen.rows_a_stay, recipe)
        )
        classes = stages.classes if classes is None else classes
        if len(classes) > len(stages.classes):
            adapted = with_all_classes(adapted, np.searchsorted(classes, stages.classes), len(classes))
        order = seen.orders["evolving"]
        with devices.one_thread():
            parts = stages.old.in_chunks(seen.rows["evolving"], "evolving")
            taught = [forward.probabilities(adapted.teacher, part).argmax(axis=1) for part in parts]

        baseline, mixture, columns = (
            adapted.baseline.given_labels(label_accuracy),
            adapted.mixture,
            stages.new,
        )
        rows = self._row_counts(seen, stages)
        summary = self._common_summary("edm", classes, columns, mixture, baseline, device.type, rows) | {
            "previous_accuracy": adapted.evidence.previous_accuracy,
            "overlap_agreement": adapted.evidence.agreement,
            "chance_agreement": adapted.evidence.chance,
            "survivors_share": adapted.survivors_share,
            "context_share": adapted.context_share,
            "trees_share": adapted.trees_share,
            "strangeness": adapted.novelty,
        }
        summary |= self._edm_summary(seen, stages)
        overlap = OverlapLabels(np.concatenate(taught)[order.argsort()], np.sort(order[stages.held_out]))
        fitted = FittedModel(
            mixture, columns.names, columns.words, summary, baseline, adapted.references, overlap
        )
        self._adopt(seen.completed(fitted, "current" if rows["current"] else "evolving"), device.type)
        self._trace = devices.on_host(adapted.trace)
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
        codes = {one.step: one.new.target.argmax(dim=1).numpy() for one in checkpoints}
        return pd.DataFrame({step: self._trained_classes[column] for step, column in codes.items()})

    def summary(self) -> dict[str, Any]:
        """Describes the model in plain JSON. The first call computes "theory" and "curves"."""
        check_is_fitted(self)
        if "theory" not in self._fitted.summary:
            self._fitted.summary.update({"theory": asdict(self.theory()), "curves": self.curves()})
        return super().summary()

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
