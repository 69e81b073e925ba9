"""The tuned constants of the regressors, with their reasons."""

import numpy as np

FOLDS = 4  # Long spans, so that a held-out error has some drift in it.
PENALTIES = np.logspace(-5, 1, 13)  # Per row. Spectra need the least, and noise the most.
PENALTY_POWER = 50  # A penalty whose error is 1.4% above the least counts half.
HUBER = 1.5  # Median misses. Larger ones count by their size, and not by its square.
UNITS = 128  # Random ReLU units, which bend a linear model. More gain nothing.
TEACHER_POWER = 6  # Judged by labels. A learner whose error is 12% above the least counts half.
STUDENT_POWER = 2.5  # Judged by a teacher, on a short overlap, which is weaker evidence.
LEAST_SHARE = 0.02  # A member with less is not worth its time in scoring.
WHITENING_RIDGE = 0.1  # Of the mean variance, so that a direction in which no row varied is not infinite.
MEASURED_SLACK, CARRIED_SLACK = 1.5, 3.0  # The factor by which an estimated error may be off.
REFINING_FOLDS = 10  # Few labels need many folds.
POWER_A_LABEL = 0.2  # As the powers above, since a correction's lead means more with every label.
ERROR_NORM = 2.5  # Joins a teacher's error and its student's. Above 2, since a student averages noise out.
LABELS_REACH = 1.5  # In distances from the labelled rows. Few rows of a fair sample's own day lie further.
GAP_ROWS = 100  # Enough to tell what a gap costs, to about a tenth.
