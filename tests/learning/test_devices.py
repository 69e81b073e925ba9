"""What the estimators do with a GPU that is there, but of no use."""

import io
import pickle

import numpy as np
import pytest
import torch

from fdesl_tasks.errors import DeviceError
from fdesl_tasks.learning import devices
from tests.learning.streams import carried, evolution

CUDA = torch.device("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_cannot_run_a_kernel_is_not_chosen(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.choose_device("auto").type == "cpu"
    assert "cannot compute on the GPU" in caplog.text
    with pytest.raises(DeviceError, match="cannot compute on the GPU"):
        devices.choose_device("cuda")


def draw_until_memory_ends(rng, device):
    drawn = rng.random()
    if device.type == "cuda":
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    return drawn


def test_the_cpu_begins_again_with_the_same_random_numbers(caplog):
    drawn, device = devices.train_on(CUDA, "auto", np.random.default_rng(3), draw_until_memory_ends)
    assert (drawn, device.type) == (np.random.default_rng(3).random(), "cpu")
    assert "out of memory" in caplog.text


def test_a_demanded_gpu_that_runs_out_of_memory_is_named():
    with pytest.raises(DeviceError, match=r"out of memory.*lower max_rows"):
        devices.train_on(CUDA, "cuda", np.random.default_rng(3), draw_until_memory_ends)


def test_every_tensor_that_an_estimator_keeps_was_moved_to_the_cpu(monkeypatch):
    def moved(tensor):
        copy = tensor.clone()
        copy.was_moved = True
        return copy

    class Finder(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, torch.Tensor):
                found.append(getattr(value, "was_moved", False))
                return len(found)
            return None

    found = []
    monkeypatch.setattr(torch.Tensor, "cpu", moved)
    Finder(io.BytesIO()).dump(carried(evolution()[0]))
    assert set(found) == {True}
