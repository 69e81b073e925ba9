"""Plain supervised training, for a stream's first model and for nights that bring labels."""

from functools import partial
from typing import Self

import numpy as np

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import devices, frames, tuning
from fdesl_tasks.learning.columns import fit_columns, word_columns
from fdesl_tasks.learning.estimation.accuracy import LabelAccuracy, check_label_accuracy
from fdesl_tasks.learning.experts import fit_supervised
from fdesl_tasks.learning.model import Model


class SupervisedClassifier(Model):
    """Small networks and a small forest, trained to survive missing columns.

    `estimated_accuracy_` is cross-validated on the training rows, and `estimate` assesses later ones.

    Args:
        random_state: The same seed gives the same model.
        device: "auto", "cuda" or "cpu".
        max_rows: More rows are sampled.
    """

    def __init__(
        self, *, random_state: int | None = None, device: str = "auto", max_rows: int = tuning.MAX_ROWS
    ) -> None:
        self.random_state = random_state
        self.device = device
        self.max_rows = max_rows

    def fit(
        self, rows: frames.Frame, labels: frames.Labels, *, label_accuracy: LabelAccuracy | None = None
    ) -> Self:
        """Trains on `rows`, of numbers and words. NaN means no reading, and labels match rows by position.

        If the labels are another model's predictions, `label_accuracy` is its (accuracy, low, high).

        Raises:
            TrainingError: If the rows and labels cannot give a model.
            DeviceError: If the device is "cuda" and there is no GPU.
        """
        device = devices.choose_device(self.device)
        check_label_accuracy(label_accuracy)
        frames.check_max_rows(self.max_rows)
        rng = np.random.default_rng(self.random_state)
        rows = frames.as_pandas(rows, "rows")
        names = frames.column_names(rows, "rows")
        classes, codes = frames.encode_labels(labels, len(rows))
        taken = frames.bounded_sample(rows, rng, codes, most=self.max_rows)
        sample = rows.iloc[taken]
        columns = fit_columns(names, word_columns({"rows": sample}, names), [sample])
        readings, codes = columns.readings(sample, "rows"), codes[taken]
        observed = frames.by_name(frames.observed(readings), columns.sort_keys)
        if not len(observed):
            raise TrainingError(
                "The labelled rows hold no readings. Features must be numbers, or words that repeat."
            )

        fit = partial(fit_supervised, readings, codes, observed, readings[:0])
        fitted, device = devices.train_on(device, self.device, rng, fit)
        baseline = fitted.baseline.given_labels(label_accuracy)
        summary = self._common_facts("supervised", classes, fitted.mixture, baseline, device)
        summary["rows"] = {"labelled": len(rows), "used": len(codes)}
        self._adopt(
            fitted.mixture, columns, summary, {"baseline": baseline, "judges": fitted.judges}, device.type
        )
        return self
