"""Every kind of model on a real GPU. Without one, these are skipped."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from fdesl_tasks.errors import DeviceError
from fdesl_tasks.learning import SupervisedClassifier, SupervisedRegressor
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import NEW, accuracy, carried, draw, error, evolution, recalibration, regressed

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

(CLASSES, TRUTH), (NUMBERS, VALUES) = evolution(), recalibration()
FITS = {
    "edm": lambda **keys: carried(CLASSES, **keys),
    "paper": lambda **keys: carried(CLASSES, "paper", **keys),
    "supervised": lambda **keys: SupervisedClassifier(random_state=0, **keys).fit(*draw(1, 200, NEW)),
    "refined": lambda **keys: carried(CLASSES, **keys).refine(CLASSES["current"][:50], TRUTH[:50]),
    "edm number": lambda **keys: regressed(NUMBERS, **keys),
    "number": lambda **keys: SupervisedRegressor(random_state=0, **keys).fit(NUMBERS["current"], VALUES),
}
every_kind = pytest.mark.parametrize("kind", FITS)


def rows_for(kind):
    return (NUMBERS if "number" in kind else CLASSES)["current"]


@every_kind
def test_it_learns_as_on_the_cpu_and_its_file_scores_alike_on_both(kind):
    model, peer, rows = FITS[kind](device="cuda"), FITS[kind](device="cpu"), rows_for(kind)
    assert model.device_ == model.summary()["device"] == "cuda"
    if "number" in kind:
        assert error(model, rows, VALUES) < 1.2 * error(peer, rows, VALUES)
    else:
        assert accuracy(model, rows, TRUTH) > accuracy(peer, rows, TRUTH) - 0.03
    if kind == "edm":
        assert accuracy(model, rows, TRUTH) > 0.9
    assert check_parity(model.to_onnx_bytes(), rows, model.answers(rows), "cuda") < 1e-4


@every_kind
def test_a_seed_fixes_the_model_also_in_threads_side_by_side(kind):
    with ThreadPoolExecutor(3) as pool:
        files = set(pool.map(lambda _: FITS[kind](device="cuda").to_onnx_bytes(), range(3)))
    assert len(files) == 1


def test_a_machine_without_a_gpu_unpickles_them(tmp_path):
    models = [(fit(device="cuda"), rows_for(kind)) for kind, fit in FITS.items()]
    (tmp_path / "models").write_bytes(pickle.dumps([(*each, each[0].answers(each[1])) for each in models]))
    program = (
        "import pickle, sys, numpy\n"
        "for model, rows, answers in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    numpy.testing.assert_allclose(model.answers(rows), answers, atol=1e-5)\n"
        "    print(model.summary()['device'])"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    said = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "models"], env=hidden, text=True
    )
    assert said.split() == ["cuda"] * len(FITS)


def test_the_cpu_stands_in_for_a_gpu_whose_memory_ends():
    rows, labels = draw(1, 200_000, NEW)
    torch.cuda.empty_cache()
    torch.ones(8, 8, device="cuda").mm(torch.ones(8, 8, device="cuda"))
    room = torch.cuda.memory_reserved() + 4e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(DeviceError, match="out of memory"):
            SupervisedClassifier(random_state=0, device="cuda").fit(rows, labels)
        model = SupervisedClassifier(random_state=0).fit(rows, labels)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.device_ == "cpu"
    assert accuracy(model, rows, labels) > 0.9
