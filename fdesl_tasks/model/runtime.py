"""Scores rows with an exported model. This needs numpy and onnxruntime, and never loads torch."""

import ctypes
import json
import logging
import math
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from fdesl_tasks.errors import DeviceError, ModelError
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.sequences import NEIGHBOURS, Persistence, Sequences
from fdesl_tasks.model.target import CLASSES, NUMBER_OUTPUTS, NumberTarget, Target

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

log = logging.getLogger(__name__)

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
CELLS_IN_A_CHUNK = {"cpu": 2**20, "cuda": 2**24}
"""On a CPU a chunk should stay in the cache. On a GPU it should fill the device."""
NARROWEST_CHUNK = 256
"""Hidden layers are at least about this wide, however few columns a model reads."""
CGROUP = Path("/sys/fs/cgroup")
_FEWEST_ROWS = 64
_FOLLOWED_CELLS = 2**21
# How onnxruntime's arena, CUDA, cuBLAS, cuDNN and C++ say it.
_OUT_OF_MEMORY = re.compile("failed to allocate|out of memory|alloc_failed|bad.alloc", re.IGNORECASE)


class Scorer:
    """One ONNX model, loaded on a device.

    Attributes:
        feature_names: The columns that `answers` takes, in order.
        categories: Those of them that hold words. `fdesl_tasks.model.categories` gives a word's number.
        target: What it predicts.
        classes: The class of each column of probabilities. A model of a number has none.
        persistence: How it follows an id through time. None if it judges each row alone.
        row_recipe: The kind and the settings that turn observations into this model's rows.
        device: "cpu" or "cuda", as the loaded session reports it. Under "auto" it turns to "cpu" if the GPU
            fails.
    """

    _cells: int

    def __init__(self, model: bytes, device: str = "auto") -> None:
        if device not in ("auto", "cuda", "cpu"):
            raise DeviceError(f"Unknown device {device!r}. Use auto, cuda or cpu.")
        self._model, self._wanted = model, device
        try_cuda = device != "cpu" and has_gpu()
        try:
            self._open(try_cuda=try_cuda)
        except (ModelError, MemoryError) as error:
            if not try_cuda:
                raise
            self._leave_gpu(error.__cause__)
        if device == "cuda" and self.device != "cuda":
            raise DeviceError(
                "The device is set to cuda, but onnxruntime loaded the model on the CPU. Check that "
                "nvidia-smi shows a GPU and that onnxruntime-gpu finds CUDA and cuDNN, or set device to auto."
            )
        self.feature_names, self.classes, self.row_recipe, self.target = _read_metadata(self._session)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.categories: list[str] = json.loads(metadata.get("categories", "[]"))
        history = json.loads(metadata.get("history", "null"))
        self.persistence = Persistence.from_description(history) if history else None

    def follow(self, read: Callable[[Indices], Floats], sequences: Sequences) -> Floats:
        """For a model with a `persistence`: each row's answers in the light of its id's other rows.

        `read` gives the features of the rows at some positions, so that only a chunk of them is in memory.
        """
        assert self.persistence
        count, margin = len(sequences.order), max(NEIGHBOURS) if len(self.persistence.columns) else 0
        answers = np.empty((count, self.answer_count), np.float32)
        height = max(_FOLLOWED_CELLS // max(len(self.feature_names), 2 * margin), _FEWEST_ROWS)
        for start in range(0, count, height):
            span = slice(max(start - margin, 0), start + height + margin)
            features = read(sequences.order[span])
            if margin:
                features = np.hstack([features, *self.persistence.means(features, sequences.gaps[span])])
            answers[start : start + height] = self.answers(features[start - span.start :][:height])
        if self.classes:
            answers = self.persistence.decoded_in_order(answers, sequences.gaps)
        return sequences.restored(answers)

    @property
    def answer_count(self) -> int:
        return len(self.classes or NUMBER_OUTPUTS)

    def answers(self, features: Floats) -> Floats:
        """Maps [rows, columns] in the order of `feature_names`, NaN for no reading, to [rows, answers].

        Those are each class's probability, or a number and its bounds. Columns of context may follow.
        """
        columns, context = len(self.feature_names), len(self.persistence.sources) if self.persistence else 0
        if features.ndim != 2 or features.shape[1] not in (columns, columns + context):
            raise ModelError(f"The model reads rows of {columns} columns, but got shape {features.shape}.")
        result = np.empty((len(features), self.answer_count), np.float32)
        # A chunk for each core keeps them busier than one chunk that onnxruntime shares out.
        threads = min(usable_cpus(), len(features) // self._height) if self.device == "cpu" else 1
        if threads < 2:
            self._fill(features, result)
            return result
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._fill, np.array_split(features, threads), np.array_split(result, threads)))
        return result

    @property
    def _width(self) -> int:
        return max(len(self.feature_names), NARROWEST_CHUNK)

    @property
    def _height(self) -> int:
        """The rows of a chunk."""
        return max(_FEWEST_ROWS, self._cells // self._width)

    def _fill(self, features: Floats, result: Floats) -> None:
        start = 0
        while start < len(features):
            end = start + self._height
            chunk = np.ascontiguousarray(features[start:end], np.float32)
            try:
                self._run(chunk, result[start:end])
                start = end
            except Exception as error:  # onnxruntime's errors share no narrower base.
                if _OUT_OF_MEMORY.search(str(error)) and len(chunk) > _FEWEST_ROWS:
                    self._cells = len(chunk) // 2 * self._width
                elif self.device == "cuda":
                    self._leave_gpu(error)
                else:
                    raise

    def _open(self, *, try_cuda: bool) -> None:
        self._session = open_session(self._model, try_cuda)
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        self._cells = CELLS_IN_A_CHUNK[self.device]

    def _leave_gpu(self, cause: BaseException | None) -> None:
        """A GPU that is full, or that this build has no kernels for, says nothing about the model."""
        fault = f"onnxruntime failed on the GPU ({cause})."
        if self._wanted == "cuda":
            open_session(self._model, try_cuda=False)  # which raises if the fault is the file's
            raise DeviceError(f"{fault} Free the GPU, or set device to auto.")
        self._open(try_cuda=False)
        log.warning("%s The CPU scores.", fault)

    def _run(self, chunk: Floats, result: Floats) -> None:
        """Binds both arrays, so that a chunk crosses to the device once and its scores land in place."""
        features, context = map(np.ascontiguousarray, np.hsplit(chunk, [len(self.feature_names)]))
        if context.size or not self.classes:  # neither an input with a default nor a column can be bound
            given = {"features": features} | ({"context": context} if context.size else {})
            result[:] = np.column_stack(
                self._session.run(["probabilities"] if self.classes else NUMBER_OUTPUTS, given)
            )
            return
        binding = self._session.io_binding()
        binding.bind_cpu_input("features", features)
        binding.bind_output("probabilities", "cpu", 0, np.float32, result.shape, result.ctypes.data)
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()


def open_session(model: bytes, try_cuda: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cpus() if try_cuda else 1
    options.log_severity_level = 3
    providers: list[str | tuple[str, dict[str, str]]] = [CPU]
    if try_cuda and CUDA in onnxruntime.get_available_providers():
        # An empty directory means the nvidia-* wheels in site-packages, which torch's CUDA build brings.
        onnxruntime.preload_dlls(directory="")
        # TF32 rounds products to 10 bits, which would make scores depend on the device.
        providers.insert(0, (CUDA, {"use_tf32": "0"}))
    try:
        return onnxruntime.InferenceSession(model, options, providers=providers)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(f"There is too little memory to load the model. ({error})") from error
        raise ModelError(f"The model is damaged or not an ONNX file. Export it again. ({error})") from error


def _read_metadata(
    session: onnxruntime.InferenceSession,
) -> tuple[list[str], list[Any], dict[str, Any], Target]:
    """Gives the feature names, classes, row recipe and target, once they are seen to fit the graph."""
    metadata = session.get_modelmeta().custom_metadata_map
    inputs = {value.name: value.shape[1:] for value in session.get_inputs()}
    outputs = {value.name: value.shape[1:] for value in session.get_outputs()}
    try:
        names, classes = list(json.loads(metadata["feature_names"])), list(json.loads(metadata["classes"]))
        recipe = dict(json.loads(metadata["row_recipe"]))
        number = json.loads(metadata.get("number", "null"))
        target = NumberTarget(**number | {"unit": recipe.get("unit", "")}) if number else CLASSES
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(
            "This ONNX file was not exported by fdesl: its metadata lacks feature_names, classes or "
            "row_recipe. Use a model.onnx from the store."
        ) from error
    wanted = {name: [] for name in NUMBER_OUTPUTS} if number else {"probabilities": [len(classes)]}
    if inputs != {"features": [len(names)]} or any(outputs.get(name) != wanted[name] for name in wanted):
        raise ModelError("The model's graph does not fit its feature names and classes. Export it again.")
    return names, classes, recipe, target


def usable_cpus(cgroup: Path = CGROUP) -> int:
    """Counts the cores this process may use. onnxruntime alone would size its pool to the whole host."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = _cpu_quota(cgroup)
    return cores if quota is None else max(1, min(cores, math.floor(quota)))


def _cpu_quota(cgroup: Path) -> float | None:
    """Reads the container's limit in cores from cgroup v2 or v1, or None where there is none."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in files for word in (cgroup / name).read_text().split())
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return quota / period
    return None


def has_gpu() -> bool:
    """Asks the NVIDIA driver whether it sees a GPU. onnxruntime lists CUDA as available even without one."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
