"""Which rows are like the labelled ones. Labels correct and vouch for those, and not for others."""

from dataclasses import dataclass

import numpy as np

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.model.blueprint import Floats


@dataclass(frozen=True)
class Vicinity:
    """Encoded rows with labels [rows, width], and how much each input counts in a distance [width]."""

    labelled: Floats
    relevance: Floats

    def distances(self, inputs: Floats) -> Floats:
        """Gives squared distances [rows, labelled rows]."""
        scale, center = np.sqrt(self.relevance), self.labelled.mean(axis=0)
        return squared_distances((inputs - center) * scale, (self.labelled - center) * scale)

    def spacing(self) -> float:
        """Gives the distance within which most labelled rows have another, that is not a copy."""
        distinct = Vicinity(np.unique(self.labelled, axis=0), self.relevance)
        nearest = np.sort(distinct.distances(distinct.labelled), axis=1)[:, :2].max(axis=1)
        return float(np.quantile(nearest, tuning.SPACED_SHARE)) + 1e-6

    def likeness(self, inputs: Floats, reach: tuple[float, float]) -> Floats:
        """Falls from 1 to 0 as the nearest label's distance, in spacings, crosses `reach`.

        The spacing is that of a request's worth of labels: a whole day of them lie next to each other.
        """
        step = (len(self.labelled) - 1) // tuning.SPACED_LABELS + 1
        spacing = Vicinity(self.labelled[::step], self.relevance).spacing()
        return np.asarray(np.interp(self.distances(inputs).min(axis=1) / spacing, reach, (1, 0)), np.float32)
