"""A second opinion from the unlabelled rows, which show the shape of each class better than a few labels."""

from dataclasses import replace

import numpy as np

from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.refinement.arithmetic import normalised, regressed
from fdesl_tasks.learning.refinement.records import Clusters, Regression
from fdesl_tasks.learning.refinement.regression import Examples


def with_clusters(regression: Regression, examples: Examples, unlabelled: Examples) -> Regression:
    """Adds a linear discriminant of the labelled rows and the regression's classes for the others."""
    inputs, carried = frames.thinned(unlabelled.inputs), frames.thinned(unlabelled.carried)
    guessed = normalised(regressed(regression, inputs, carried) ** 2)
    known = tuning.LABEL_WEIGHT * np.eye(carried.shape[1])[examples.codes]
    inputs, memberships = np.vstack([inputs, examples.inputs]), np.vstack([guessed, known])

    sizes = memberships.sum(axis=0) + 1e-6
    means = memberships.T @ inputs / sizes[:, None]
    within = ((inputs.T * memberships.sum(axis=1)) @ inputs - (means.T * sizes) @ means) / sizes.sum()
    ridge = tuning.CLUSTER_RIDGE * max(float(within.diagonal().mean()), tuning.CLUSTER_RIDGE)
    weight = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    bias = np.log(sizes) - (means.T * weight).sum(axis=0) / 2
    share = tuning.CLUSTER_SHARE / (1 + len(examples) / tuning.CLUSTER_LABELS)
    return replace(regression, clusters=Clusters(weight.astype(np.float32), bias.astype(np.float32), share))
