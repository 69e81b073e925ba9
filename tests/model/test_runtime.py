import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.special import softmax

from fdesl_tasks.errors import DeviceError, ModelError
from fdesl_tasks.model import runtime
from fdesl_tasks.model.runtime import Scorer

without_gpu = pytest.mark.skipif(runtime.has_gpu(), reason="needs a machine without a GPU")


@pytest.mark.parametrize("rows", [0, 1, 2500, 20_001])
def test_scores_any_number_of_rows(onnx_bytes, rows):
    features = np.asfortranarray(np.random.default_rng(0).normal(size=(rows, 2)))
    np.testing.assert_allclose(Scorer(onnx_bytes).answers(features), softmax(features, axis=1), atol=1e-6)


def test_no_reading_is_filled_inside_the_graph(onnx_bytes):
    features = np.float32([[np.nan, 1], [-np.inf, 1]])
    np.testing.assert_allclose(Scorer(onnx_bytes).answers(features), 0.5)


def test_the_file_describes_itself(onnx_bytes):
    scorer = Scorer(onnx_bytes, "cpu")
    assert (scorer.feature_names, scorer.classes) == (["left", "right"], ["a", "b"])
    assert (scorer.row_recipe, scorer.device) == ({"kind": "table"}, "cpu")


def test_rows_of_another_width_are_refused(onnx_bytes):
    with pytest.raises(ModelError, match="rows of 2 columns"):
        Scorer(onnx_bytes).answers(np.zeros((4, 3), np.float32))


@without_gpu
def test_auto_takes_the_cpu_quietly(onnx_bytes, capfd):
    assert Scorer(onnx_bytes, "auto").device == "cpu"
    assert capfd.readouterr() == ("", "")


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("driver_sees_a_gpu", [False, True])
def test_cuda_is_judged_by_the_loaded_session(onnx_bytes, monkeypatch, driver_sees_a_gpu):
    monkeypatch.setattr(runtime, "has_gpu", lambda: driver_sees_a_gpu)
    with pytest.raises(DeviceError, match="loaded the model on the CPU"):
        Scorer(onnx_bytes, "cuda")


def test_an_unknown_device_is_refused(onnx_bytes):
    with pytest.raises(DeviceError, match="auto, cuda or cpu"):
        Scorer(onnx_bytes, "tpu")


def test_a_damaged_file_is_refused(onnx_bytes):
    for damaged in (b"", b"not a model", onnx_bytes[:100]):
        with pytest.raises(ModelError, match="damaged"):
            Scorer(damaged)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({}, "not exported by fdesl"),
        ({"feature_names": '["x"]', "classes": "[]", "row_recipe": "{}"}, "does not fit"),
    ],
)
def test_a_foreign_file_is_refused(onnx_bytes, metadata, message):
    model = onnx.load_from_string(onnx_bytes)
    onnx.helper.set_model_props(model, metadata)
    with pytest.raises(ModelError, match=message):
        Scorer(model.SerializeToString())


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, files, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(16)))
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert runtime.usable_cpus(tmp_path) == threads


FULL = (
    "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Failed to allocate memory for requested buffer of size 64"
)
TOO_OLD = (
    "CUDA error cudaErrorNoKernelImageForDevice:no kernel image is available for execution on the device"
)


@pytest.fixture
def gpu(monkeypatch):
    """A GPU with a fault, behind which the CPU computes."""
    state = SimpleNamespace(on_load=None, on_run=None, room=0)

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            self.on_gpu = len(providers) > 1
            if self.on_gpu and state.on_load:
                raise RuntimeError(state.on_load)
            super().__init__(model, options, providers=[runtime.CPU])

        def get_providers(self):
            return [runtime.CUDA, runtime.CPU] if self.on_gpu else [runtime.CPU]

    def run(scorer, chunk, result, real=Scorer._run):
        if scorer.device == "cuda" and len(chunk) > state.room:
            raise RuntimeError(state.on_run)
        real(scorer, chunk, result)

    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda **_: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(Scorer, "_run", run)
    return state


ROWS = np.random.default_rng(0).normal(size=(1000, 2))
GPU_FAULTS = [{"on_load": FULL}, {"on_load": TOO_OLD}, {"on_run": FULL}, {"on_run": TOO_OLD}]


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_with_little_room_gets_smaller_chunks(onnx_bytes, gpu, device):
    gpu.on_run, gpu.room = FULL, 200
    scorer = Scorer(onnx_bytes, device)
    np.testing.assert_allclose(scorer.answers(ROWS), softmax(ROWS, axis=1), atol=1e-6)
    assert scorer.device == "cuda"


@pytest.mark.parametrize("fault", GPU_FAULTS)
def test_auto_leaves_a_gpu_that_fails(onnx_bytes, gpu, fault, caplog):
    vars(gpu).update(fault)
    scorer = Scorer(onnx_bytes, "auto")
    np.testing.assert_allclose(scorer.answers(ROWS), softmax(ROWS, axis=1), atol=1e-6)
    assert scorer.device == "cpu"
    assert next(iter(fault.values())) in caplog.text


@pytest.mark.parametrize("fault", GPU_FAULTS)
def test_a_demanded_gpu_that_fails_is_not_taken_for_a_damaged_model(onnx_bytes, gpu, fault):
    vars(gpu).update(fault)
    with pytest.raises(DeviceError, match="failed on the GPU"):
        Scorer(onnx_bytes, "cuda").answers(ROWS)


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_damaged_model_is_not_taken_for_a_failing_gpu(gpu, device):
    with pytest.raises(ModelError, match="damaged"):
        Scorer(b"not a model", device)
