"""Where torch computes, and with which random numbers."""

import copy
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn import config_context
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped,unused-ignore]

from fdesl_tasks.errors import DeviceError
from fdesl_tasks.learning.cores import Jobs, on_all_cores

log = logging.getLogger(__name__)

T = TypeVar("T")


def choose_device(wanted: str) -> torch.device:
    """Resolves "auto", "cuda" or "cpu". A demand for CUDA is never quietly met by the CPU."""
    if wanted not in ("auto", "cuda", "cpu"):
        raise DeviceError(f"Unknown device {wanted!r}. Use auto, cuda or cpu.")
    if wanted == "cpu":
        return torch.device("cpu")
    if (fault := _cuda_fault()) is None:
        return torch.device("cuda")
    if wanted == "cuda":
        raise DeviceError(
            f"The device is set to cuda, but torch {torch.__version__} {fault}. Check that nvidia-smi shows "
            "a GPU and that torch is a CUDA build for it, or set device to auto."
        )
    if torch.cuda.is_available():
        log.warning("The CPU trains, since torch %s.", fault)
    return torch.device("cpu")


def _cuda_fault() -> str | None:
    """torch also calls a GPU available that is full, or that its build has no kernels for. So one is run."""
    if not torch.cuda.is_available():
        return "sees no GPU"
    try:
        square = torch.ones(8, 8, device="cuda")
        (square @ square).relu().sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"cannot compute on the GPU ({_first_line(error)})"
    return None


def train_on(
    device: torch.device,
    wanted: str,
    rng: np.random.Generator,
    work: Callable[[np.random.Generator, torch.device], T],
) -> tuple[T, torch.device]:
    """Gives the result and the device that made it. Under "auto", the CPU redoes what fails on the GPU."""
    with one_thread(), config_context(skip_parameter_validation=True):
        if device.type == "cuda":
            try:
                return work(copy.deepcopy(rng), device), device
            except RuntimeError as error:  # what CUDA, cuBLAS and cuSOLVER raise shares no narrower base
                fault = f"Training failed on the GPU ({_first_line(error)})."
            torch.cuda.empty_cache()
            if wanted == "cuda":
                raise DeviceError(f"{fault} Free the GPU, lower max_rows, or set device to auto.")
            log.warning("%s The CPU begins again.", fault)
        return work(rng, cpu := torch.device("cpu")), cpu


def on_host(value: Any) -> Any:
    """Gives records, lists and tuples with their tensors on the CPU, where any machine can unpickle them."""
    if isinstance(value, torch.Tensor):
        return value.cpu()
    if isinstance(value, list | tuple):
        return type(value)(map(on_host, value))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: on_host(part) for name, part in vars(value).items()})
    return value


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def spawn_generator(rng: np.random.Generator, device: torch.device) -> torch.Generator:
    """Gives torch a private stream of random numbers, so that global state is neither read nor moved."""
    return torch.Generator(device).manual_seed(int(rng.integers(2**62)))


def side_by_side(jobs: Jobs) -> list[Any]:
    """As `on_all_cores`, for jobs that use torch."""
    return on_all_cores(jobs, partial(torch.set_num_threads, 1))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps torch and BLAS to one thread. Their threads spin on a busy worker, and change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> Any:
    """Searching the loaded libraries is slow, so that is done again only after an import."""
    return ThreadpoolController()
