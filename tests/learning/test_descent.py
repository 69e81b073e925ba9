"""Descent takes the steps of torch's optimisers, and leaves the GPU alone."""

from functools import partial

import pytest
import torch

from fdesl_tasks.learning.descent import Descent

PEERS = {False: torch.optim.AdamW, True: partial(torch.optim.SGD, momentum=0.9, nesterov=True)}


def weights():
    """The loss does not read the second."""
    return [torch.linspace(-1, 2, 6, requires_grad=True), torch.ones(2, requires_grad=True)]


@pytest.mark.parametrize("nesterov", PEERS)
def test_it_takes_the_steps_of_torch_s_optimiser(nesterov):
    ours, theirs = weights(), weights()
    descent, peer = Descent(ours, 0.3, nesterov=nesterov), PEERS[nesterov](theirs, lr=0.1, weight_decay=0.3)
    for _ in range(5):
        descent.step(ours[0].cos().sum(), 0.1)
        peer.zero_grad()
        theirs[0].cos().sum().backward()
        peer.step()
    torch.testing.assert_close(ours, theirs)


def test_a_broken_gpu_does_not_stop_a_step_on_the_cpu(monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("CUDA error: unspecified launch failure")

    own = weights()
    peer = torch.optim.AdamW(own)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_stream", broken)
    with pytest.raises(RuntimeError, match="CUDA error"):
        peer.step()
    Descent(own).step(own[0].sum(), 0.1)
    assert (own[0] < weights()[0]).all()
