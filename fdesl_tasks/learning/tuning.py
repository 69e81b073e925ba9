"""Every tuned constant of the estimators, with its reason. `Recipe` has those that a caller may set."""

# The data
FEWEST_LABELS = 8  # Two for each fold.
FEWEST_PAIRS = 20  # With fewer overlap rows, agreement cannot be told from chance.
PAIRS_A_CLASS = 3  # The fewest that give a class a mean once one is held out.
MAX_ROWS = 200_000  # Labelled rows, by default. As `training.max_rows`.
MOST_ROWS = 10_000  # For all but the networks, whose training grows beyond it. More gain the others nothing.
MOST_CELLS = 30_000_000  # Keeps a wide stage near 120 MB.
ROWS_KEPT_OF_A_CLASS = 10  # Sampling must not lose a rare class.
SAMPLE_ROWS = 2000  # Bounds the time of a search for neighbours, and of a model that tells stages apart.
UNCHANGED_SHARE = 0.9  # With this share of readings from surviving columns, a change is only drift.
AMPLE_PAIRS = (
    400  # Accuracy has nearly levelled off here, so some overlap rows beyond it are kept for a test.
)

# Columns of words
MOST_WORDS = 64  # Of a column. Rarer ones count as one word, together with those that come later.
FEWEST_ROWS_OF_A_WORD = 3  # Fewer would only be learnt by heart.
REPEATING_SHARE = 0.1  # If the known words fill less of a column than this, it holds ids or free text.
MOST_NUMBERED_NAMES = 20  # More different whole numbers in a column of text are counts, and not names.

# Encoding
RARE_COLUMN = 0.1  # Terms and ratings are other than zero in under this share of rows.
FEWEST_RARE_COLUMNS = 100  # Fewer are rarely observed sensors, and not a vocabulary.
SPARSE_COMPONENTS = 64  # About as many as a few hundred overlap rows can support.
MOST_DENSE_COLUMNS = 256  # More are projected to half this many, which bounds training time.
USUAL_GAPS = 0.01  # Gaps in more than this share of a column's rows are how it behaves, and no accident.
MOST_FITTING_ROWS = 4000  # Means, spreads and axes have settled by then.
MOST_TRIAL_ROWS = 1500  # Bounds the time of comparing encodings by leave-one-out error.
BALANCES = ((1.0, 0.0), (1.0, 0.3), (1.0, 1.0), (0.3, 1.0), (0.0, 1.0))  # Dense to sparse; either may drown.

# Supervised training
MEMBERS = 4  # Each leaves out one fold. More would slow scoring.
WIDTH, STEPS, BATCH, RATE = 64, 400, 96, 0.01  # A small network that trains in under a second.
OUTAGE_SHARE = 0.25  # Of each batch has columns hidden, so that a dead sensor is nothing new.
OUTAGE_ROWS, OUTAGE_CELLS = 8000, 4_000_000  # Bound the memory of those rows.
WANDERING_INPUTS, WANDER = 1.5, 3.0  # In such a row weak inputs stray by this many spreads, as by season.
TREES, MOST_LEAVES = 24, 48  # A forest that onnxruntime runs about as fast as the networks.
FOREST_SHARE = 0.6  # Over half, since trees bear drift better than held-out rows can show.
FOREST_DEFICIT = (0.04, 0.15)  # As the trees' held-out accuracy falls this far behind, they lose their vote.

# Learners that compete
HELD_OUT_MARGIN = 0.03  # Seeds alone move a learner's held-out accuracy by this much.
MOST_LINEAR_ROWS = 2000  # With more labelled rows, a network seldom loses to a linear model.
LACKING_SHARE = 0.15  # With less than this of a class's usual share, the overlap lacks the class.
MOST_TREES_SHARE = (
    0.9  # The networks settle what the trees are unsure of, and refining borrows their encoding.
)
BOOSTING_ROUNDS = 40  # A few hundred rows of overlap support no more.
BOOSTING = {"max_depth": 4, "eta": 0.2, "colsample_bynode": 0.5, "min_child_weight": 2, "max_bin": 64}

# EDM and its theory
MARGIN, STRONGEST_REVERSAL = 4.0, 0.1  # As in margin disparity discrepancy (Zhang et al., 2019).
WEIGHT_BOUND = 3.0  # The theory needs α and β bounded. They lie between this and its inverse.
CHECKPOINTS, PROBE_ROWS = 10, 1000  # Enough for a curve, at a small share of training's time.
ADVERSARY_WIDTH, ADVERSARY_STEPS, ADVERSARY_BATCH = 32, 150, 128  # Enough to order tasks by their shift.
SIGN_DRAWS, SIGN_STEPS = 2, 60  # The Rademacher estimate is a diagnostic, so it is kept cheap.

# Drift, or another mix of classes
UNEXPLAINED_SHIFT = (0.3, 0.7)  # Another mix explains most of a shift, or drift does; between, both count.
CLASS_SPREAD = (0.15, 0.35)  # One class alone keeps under this share of the spread, and drift keeps more.
USUAL_MIX_WEIGHT = 0.1  # The least that the labels' mix counts, so that no class is ruled out.
OFFSET_ROUNDS = 5  # The offset and the mix have settled by then.
TERMS_RIDGE, TERMS_SHARPNESS = 1.0, 2.0  # The same for text, whose rows have length one.
VOTE_FLOOR = 0.05  # The committee is sure of its mistakes too, so a clear plain vote must be able to win.

# The self-training committee
ROUNDS, CONSENSUS_ROUNDS = 12, 3  # Alone, and then from the vote. Pseudo-labels settle within these.
FIRST_TEMPERATURE = 3.0  # Soft pseudo-labels let a drifted class be found before its rows are claimed.
NEW_SPACE_WEIGHT = 0.5  # Beside the old space, which has the labels.
MAPPING_RIDGE = 0.3  # A short overlap cannot support a free map from the old space to the new.
MAPPED_ROWS = 4.0  # A class's mapped mean counts as this many rows, so any real rows outweigh it.
VOTE_POWER = 10  # A vote is held-out accuracy to this power, so a member that is 7% worse counts half.
STAGE_RATIO = 4.0  # The most that a long stage may outweigh the overlap, the only link between spaces.
GUIDANCE = 2.0  # Pseudo-labels count twice in the loss, so that EDM keeps what self-training has found.
UNCHANGED_MIX = 0.2  # A class mix within this total variation of the labels' is the same mix, drifted.
MIX_PULL = 0.9  # Below one, so that the rows keep a say in their mix.
PULL_ONSET = 0.3  # A power of the sign of drift. A little drift already needs most of the pull.
PRIOR_WEIGHT = 0.7  # Without a prior, uneven classes are evened out. With all of it, a rare one fades away.
LANDMARKS = 256  # Twice the widest kernel feature map.

# The accuracy estimate
# Fitted with the twelve `plain` and `field` families of `benchmarks.accuracy` in view.
STEP_POWERS = (0.5, 1.25)  # Of the accuracy on the labels, and of the agreement on the latest stage.
INHERITED_ERRORS = 3  # The norm that joins a teacher's error and its student's. 1 would add them up.
INTERVAL_REACH = (0.06, 0.18, 0.4)  # Fixed, by error, and by 1/sqrt(pairs). Holds nine cases in ten.
NEIGHBOUR = 3  # Distance to the third neighbour ignores a stray pair of rows.
USUAL_DISTANCE = 0.95  # A row is novel when it lies further out than this share of known rows.
ESTIMATED_ROWS = 5000  # More would move an estimate by under a point.
KNOWN_ROWS = 300  # Of each stage, saved to tell novel rows by.
NOVEL_DISTANCE = 0.5  # A novel row's squared distance to any known one, over that of two at random.
MOST_NOVELTY = 0.5  # When most rows are novel, no reference model has grounds for its opinion.
WIDEST_REACH = 0.4  # An interval that reaches this far down says little, as after an overlap that misleads.
DAILY_REACH = (
    0.03,
    0.4,
)  # Fixed, and by error. Days differ by this much in ways that no reference model sees.
BALANCED_MARGIN = 0.05  # Of a model of two classes, this asks that it finds a tenth of the rare one.
UNEVEN_CLASSES = 0.7  # With a class commoner than this, balanced accuracy is the fair test.

# The user's own model
# Fitted on the nine `dense` families of `benchmarks.accuracy`.
TEACHER_CEILING = 0.94  # Some mistakes are made with confidence, and copied with ease.
TEACHER_REACH = (0.15, 0.07, 0.3)  # Below, above, and by error. Nothing shows how far it has drifted.

# Refining with labels
PIECES = 8  # Of an input's range. With this many, a Euclidean distance is as good as the city-block one.
OUTLYING_SHARE = 0.005  # Of rows at each end, which must not stretch that range.
LEAST_RELEVANCE = 0.02  # An input that neither the model nor the labels use yet may still matter.
REACHES = (0.25, 0.6, 1.5)  # Of the kernel, in mean distances: from a few neighbours to nearly linear.
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)  # From following every label to following none.
KEPT_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)  # Of the carried model: from all of it to labels alone.
MOST_LANDMARKS = 384  # Bounds the time of fitting and of scoring, however many labels come.
REFINING_FOLDS = (3, 10)  # Few labels need many folds, and many labels lose little by having few.
FOLDED_ROWS = 1500  # Within that range, the folds times the labels. It bounds the time of refitting.
POWERS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)  # Of probabilities: from overconfident to underconfident.
HALF_TRUST_LABELS = 3  # So few labels can hardly judge each other, and get half the say at most.
LIFTED_LABELS = 60  # A class with this many labels is lifted twice as high as one with very many.

# Where labels count
SPACED_SHARE = 0.9  # Of labelled rows have another within the spacing. The rest are strays.
SPACED_LABELS = 64  # A request's worth, with room for a second look.
CORRECTED_REACH = (1.0, 2.0)  # In squared spacings. Few rows of the labels' own day lie further.
ASSESSED_REACH = (2.0, 4.0)  # The same, with room for the drift of some days.
FAIR_COVERAGE = (0.7, 0.85)  # Lists of mistakes cover less than the first, and random rows about the second.
CONFIRMING_HITS = (0.1, 0.3)  # Of the labels. Lists of mistakes confirm next to no prediction.
REFUTING_HITS = (0.4, 0.6)  # A model with fewer labels right is no safer than the correction, even far off.
LABELS_OF_A_CLASS = 10  # So many show where a class lies.
VARIED_SHARE = 0.2  # Of a few labels must be of other classes than the commonest, to draw a border.
OVERSAMPLED_MISTAKES = 0.4  # Of labels, beyond a class's usual share. Requests hold fewer of its mistakes.
SAMPLE_MIX = 0.3  # Total variation between the labels' predictions and the day's. Lists lie further.

# The corrector
COPIES, COPY_NOISE = 8000, 0.15  # Altered rows to learn from. The noise is in spreads, at most.
FAR_SHARE = 0.2  # Of them are moved far, which teaches where the labels' reach ends.
GATE_WEIGHT = 1.0  # Of all gates together in the loss, beside the classes.
CORRECTOR_WIDTH = 48  # Under half of h's, so that scoring takes about twice as long at most.
CORRECTOR_STEPS, CORRECTOR_BATCH, CORRECTOR_RATE = 900, 192, 0.02  # It then agrees with its teacher.

# Choosing rows to label
CANDIDATE_ROWS = 2000  # The choice costs the square of this. More add little to fifty picks.
MOST_RANKED_ROWS = 200  # Further rows come at random, which by then teaches as much.
ASKING_REACH, ASKING_NOISE = 0.6, 0.3  # The middle of `REACHES` and `RIDGES`, as no labels can choose yet.
ASKING_CLASS_WEIGHT = 0.3  # Rows that the model tells apart each need a label, however close they lie.
RAREST_CLASS = 0.01  # Added to each class's share, so that one stray prediction does not draw all the picks.
LEAST_DOUBT = 0.4  # Times the mean doubt, added to every row's. A model can be sure and wrong.

# Accuracy from labels
CONFIDENCES = (0.01, 0.995)  # Beyond these, a model's confidence says no more.
USUAL_SLOPE = 0.8  # Of the log odds of being right on those of confidence. Calibrated is 1, and blind is 0.
CURVE_SPREADS = (0.8, 0.4)  # Of that curve's level and slope before any label: a handful of labels' worth.
CURVE_SLACK = 0.15  # Over the root of the labels, at each end: held-out rows only resemble those to come.
WORTHWHILE_GAIN = 0.01  # From the last doubling of the labels. Less is not worth a walk.
LOOSE_INTERVAL = 0.1  # A wider one leaves the accuracy in doubt, which labels cure.
