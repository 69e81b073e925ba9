"""Scores rows with an exported model. This needs numpy and onnxruntime, and never loads torch."""

import json
import os
from typing import Any

import numpy as np

from fdesl_tasks.errors import DeviceError, ModelError
from fdesl_tasks.serving import host
from fdesl_tasks.serving.blueprint import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
CELLS_IN_A_CHUNK = {"cpu": 2**20, "cuda": 2**24}
"""On a CPU a chunk should stay in the cache. On a GPU it should fill the device."""
NARROWEST_CHUNK = 256
"""Hidden layers are at least about this wide, however few columns a model reads."""


class Scorer:
    """One ONNX model, loaded on a device.

    Attributes:
        feature_names: The columns that `probabilities` takes, in order.
        categories: Those of them that hold words. `fdesl_tasks.words` gives a word's number.
        classes: The class of each column of probabilities.
        row_recipe: The kind and the settings that turn observations into this model's rows.
        device: "cpu" or "cuda", as the loaded session reports it.
    """

    def __init__(self, model: bytes, device: str = "auto") -> None:
        if device not in ("auto", "cuda", "cpu"):
            raise DeviceError(f"Unknown device {device!r}. Use auto, cuda or cpu.")
        self._session = _open_session(model, try_cuda=device != "cpu" and host.has_gpu())
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise DeviceError(
                "The device is set to cuda, but onnxruntime loaded the model on the CPU. Check that "
                "nvidia-smi shows a GPU and that onnxruntime-gpu finds CUDA and cuDNN, or set device to auto."
            )
        self.feature_names, self.classes, self.row_recipe = _read_metadata(self._session)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.categories: list[str] = json.loads(metadata.get("categories", "[]"))

    def probabilities(self, features: Floats) -> Floats:
        """Maps [rows, columns] in the order of `feature_names`, NaN for no reading, to [rows, classes]."""
        columns = len(self.feature_names)
        if features.ndim != 2 or features.shape[1] != columns:
            raise ModelError(f"The model reads rows of {columns} columns, but got shape {features.shape}.")
        result = np.empty((len(features), len(self.classes)), np.float32)
        step = max(64, CELLS_IN_A_CHUNK[self.device] // max(columns, NARROWEST_CHUNK))
        for start in range(0, len(features), step):
            chunk = np.ascontiguousarray(features[start : start + step], np.float32)
            self._run(chunk, result[start : start + step])
        return result

    def _run(self, chunk: Floats, result: Floats) -> None:
        """Binds both arrays, so that a chunk crosses to the device once and its scores land in place."""
        binding = self._session.io_binding()
        binding.bind_cpu_input("features", chunk)
        binding.bind_output("probabilities", "cpu", 0, np.float32, result.shape, result.ctypes.data)
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()


def _open_session(model: bytes, try_cuda: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = host.usable_cpus()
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
        raise ModelError(f"The model is damaged or not an ONNX file. Export it again. ({error})") from error


def _read_metadata(session: onnxruntime.InferenceSession) -> tuple[list[str], list[Any], dict[str, Any]]:
    """Gives the feature names, classes and row recipe, once they are seen to fit the graph."""
    metadata = session.get_modelmeta().custom_metadata_map
    inputs = {value.name: value.shape[1:] for value in session.get_inputs()}
    outputs = {value.name: value.shape[1:] for value in session.get_outputs()}
    try:
        names, classes = list(json.loads(metadata["feature_names"])), list(json.loads(metadata["classes"]))
        recipe = dict(json.loads(metadata["row_recipe"]))
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(
            "This ONNX file was not exported by fdesl: its metadata lacks feature_names, classes or "
            "row_recipe. Use a model.onnx from the store."
        ) from error
    if inputs != {"features": [len(names)]} or outputs.get("probabilities") != [len(classes)]:
        raise ModelError("The model's graph does not fit its feature names and classes. Export it again.")
    return names, classes, recipe
