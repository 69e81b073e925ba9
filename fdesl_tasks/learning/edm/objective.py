"""The smooth losses that EDM trains on. `theory` reports the literal terms that they stand for."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fdesl_tasks.learning import tuning


def disparity(main: Tensor, auxiliary: Tensor) -> Tensor:
    """The adversary's loss for an outer term of the discrepancy, as margin disparity (Zhang et al., 2019).

        MARGIN * mean_source(-log p'(c)) + mean_target(-log(1 - p'(c)))

    Here c is the main classifier's class and p' the auxiliary one's probability. The auxiliary classifier
    lowers this by agreeing on the source and disagreeing on the target. Gradient reversal makes the
    features raise it.

    Args:
        main: Logits [2 * batch, classes]: a source batch, then a target batch.
        auxiliary: The same from the auxiliary classifier.
    """
    chosen = main.detach().argmax(dim=1, keepdim=True)
    on_source, on_target = auxiliary.log_softmax(dim=1).gather(1, chosen).chunk(2)
    return -tuning.MARGIN * on_source.mean() - torch.log(1 + 1e-4 - on_target.exp()).mean()


def alignment(new: Tensor, old: Tensor) -> Tensor:
    """The middle term, as the cross-entropy of h against g's soft labels, which get no gradient.

        mean(-sum_c g_c * log h_c)

    By Pinsker's inequality, lowering it lowers a bound on the literal L1 distance.

    Args:
        new: h's logits on the paired rows [batch, classes].
        old: g's logits on the same rows.
    """
    return cross_entropy(new, old.detach().softmax(dim=1))


def reversal_at(progress: float) -> float:
    """Warms gradient reversal up from zero, as `progress` goes from 0 to 1."""
    return tuning.STRONGEST_REVERSAL * math.tanh(2 * progress)
