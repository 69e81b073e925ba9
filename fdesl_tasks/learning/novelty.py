"""How like some rows are to others: to the overlap, or to the labelled ones."""

from dataclasses import dataclass

import numpy as np

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import squared_distances
from fdesl_tasks.model.blueprint import Floats


def novelty(overlap: Floats, current: Floats) -> float:
    """Gives 0 for more of the same, and 1 for rows that have nothing in common with the overlap.

    The overlap is all that says what a class looks like in the new space. Rows far from it are common under
    drift, and the committee follows them. The danger is rows that are far and also vary in other ways.

    Args:
        overlap: Encoded rows [rows, width], more than `NEIGHBOUR` of them.
        current: The same. Too few rows to tell by give 0.
    """
    if len(current) <= tuning.NEIGHBOUR:
        return 0.0
    return _share_outside(overlap, current) * _variance_moved(overlap, current)


def _share_outside(overlap: Floats, current: Floats) -> float:
    """The share of current rows that lie further from the overlap than nearly all of its own rows do."""
    own = np.sort(squared_distances(overlap, overlap))[:, tuning.NEIGHBOUR]  # a row is its own nearest
    reach = np.sort(squared_distances(current, overlap))[:, tuning.NEIGHBOUR - 1]
    return float(np.mean(reach > np.quantile(own, tuning.USUAL_DISTANCE)))


def _variance_moved(overlap: Floats, current: Floats) -> float:
    """The total variation between the stages' shares of variance along the overlap's principal axes."""
    centred = (overlap - overlap.mean(axis=0)).astype(np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors
    before, after = ((rows @ axes).var(axis=0) + 1e-12 for rows in (overlap, current))
    return float(np.abs(before / before.sum() - after / after.sum()).sum() / 2)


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
