"""Which of a refinement and a model of the labels alone becomes the candidate."""

import numpy as np
import pytest

from fdesl_tasks.registry.results import Plan
from fdesl_tasks.storage import keys
from fdesl_tasks.training import learner
from fdesl_tasks.training.candidates import fit_candidate
from fdesl_tasks.training.stages import Labelled, TrainingSet
from tests.support.site import NEW, day, sensed


def labelled(number):
    rows, labels = sensed(number, NEW)
    return Labelled(rows, labels["label"].to_numpy().astype(np.str_))


@pytest.mark.parametrize(("helps", "method"), [(True, "refine"), (False, "supervised")])
def test_labels_alone_take_over_only_when_held_out_ones_show_them_better(site, monkeypatch, helps, method):
    store, rules, taught = site.stream.store, site.stream.settings.training, labelled(1)
    plan = Plan(method="refine", cause="", version="v-refine-1", previous=(), refined=(day(2),), base="base")
    misled = TrainingSet(Labelled(taught.rows, np.roll(taught.labels, 1)), NEW, NEW)
    store.put(
        keys.ModelFiles("base").weights, learner.fit(plan.from_labels_alone(), misled, None, rules, "cpu")
    )
    if not helps:
        monkeypatch.setattr(learner, "refine", lambda carried, *_: carried)

    stages = TrainingSet(new=NEW, refinement=labelled(2), held_out=labelled(3))
    done, _ = fit_candidate(store, plan, stages, rules, "cpu")
    assert (done.method, done.version) == (method, f"v-{method}-1")
    predictions = learner.predict(store.read(keys.ModelFiles(done.version).weights), stages.held_out.rows)
    assert np.mean(predictions == stages.held_out.labels) > 0.95
