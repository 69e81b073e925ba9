"""A pretrained sentence encoder, from a model hub or a folder, held to one revision."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.common.packages import require_extra
from fdesl_tasks.common.progress import task, track
from fdesl_tasks.errors import ConfigError, DeviceError, StoreError
from fdesl_tasks.learning.devices import choose_device

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
_FOLDER_MARK = "sha256:"
_MODEL_FILES = {".safetensors", ".json", ".model", ".txt"}
_TEXTS_AT_ONCE = 256
_CHARACTERS_A_TOKEN = 20
"""Generous. It only spares the tokenizer the text beyond what the encoder reads."""


def _current_revision(name: str, base: Path) -> str:
    """A hash of a folder's files, or the hub's commit. A folder wins over a hub's model of the same name."""
    if (folder := _folder(name, base)).is_dir():
        return _hash(folder)
    if not _HUB_NAME.fullmatch(name):
        raise ConfigError(f"The encoder {name} is neither a folder ({folder}) nor a hub's OWNER/MODEL.")
    repository, _, wanted = name.partition("@")
    with _explaining(name):
        return _download(repository, wanted or None).name


class Encoder:
    def __init__(self, name: str, revision: str | None, base: Path, device: str) -> None:
        """Without a `revision`, it takes the one that is there now."""
        require_extra("encoder", "The setting `encoder`")
        revision = revision or _current_revision(name, base)
        self.name, self.revision = name, revision
        self._wanted, self.device = device, choose_device(device).type
        if not revision.startswith(_FOLDER_MARK):
            self._model = _load(name.partition("@")[0], revision)
        elif (folder := _folder(name, base)).is_dir() and _hash(folder) == revision:
            self._model = _load(str(folder), revision)
        else:
            raise ConfigError(
                f"{folder} no longer holds the encoder that the stream's rows were made with. Put it back. "
                "To change to another, give it a folder of its own, set `encoder`, and run `fdesl rebuild`."
            )

    def encode(self, texts: Sequence[str]) -> Vectors:
        """[texts, width], each of length 1. It reads as much of a text's start as the model takes."""
        most = _CHARACTERS_A_TOKEN * (self._model.max_seq_length or 512)
        starts = [" ".join(text.split())[:most] for text in texts]
        distinct = sorted(set(starts), key=lambda text: (len(text), text))  # like lengths need no padding
        batches = [distinct[at : at + _TEXTS_AT_ONCE] for at in range(0, len(distinct), _TEXTS_AT_ONCE)]
        vectors = np.concatenate([self._encode(batch) for batch in track(batches, "encoding")])
        places = {text: place for place, text in enumerate(distinct)}
        return vectors[[places[text] for text in starts]]

    def _encode(self, texts: list[str]) -> Vectors:
        try:
            vectors = self._model.encode(
                texts, device=self.device, normalize_embeddings=True, show_progress_bar=False
            )
        except RuntimeError as error:
            if self.device == "cpu":
                raise
            fault = f"Encoding failed on the GPU ({str(error).partition(chr(10))[0]})."
            if self._wanted == "cuda":
                raise DeviceError(f"{fault} Free the GPU, or set device to auto.") from None
            log.warning("%s The CPU takes over.", fault)
            self.device = "cpu"
            return self._encode(texts)
        return np.asarray(vectors, np.float32)


def _folder(name: str, base: Path) -> Path:
    return base / Path(name).expanduser()


def _hash(folder: Path) -> str:
    """Of the weights, the tokenizer and the settings. A README or a download's records may change."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and path.suffix in _MODEL_FILES and not any(part[0] == "." for part in name.parts):
            with path.open("rb") as file:
                digest.update(name.as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return _FOLDER_MARK + digest.hexdigest()


@lru_cache(maxsize=1)
def _load(source: str, revision: str) -> "SentenceTransformer":
    """It runs none of the model's own code, and takes only safetensors."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # type: ignore[no-untyped-call]
    with _explaining(source):
        folder = source if revision.startswith(_FOLDER_MARK) else str(_download(source, revision))
        model: SentenceTransformer = SentenceTransformer(
            folder, device="cpu", local_files_only=True, model_kwargs={"use_safetensors": True}
        )
    return model


def _download(repository: str, revision: str | None) -> Path:
    """The folder in the hub's cache, named after its commit. One that is there already needs no hub."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    wanted, others = [f"*{suffix}" for suffix in _MODEL_FILES], ["onnx/*", "openvino/*"]
    with disable_progress_bars(), task("fetching the encoder"):
        folder = snapshot_download(
            repository, revision=revision, allow_patterns=wanted, ignore_patterns=others
        )
    return Path(folder)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    """A `StoreError`, since Airflow then tries again. The day's files are not to blame."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise StoreError(
            f"Cannot load the encoder {name}: {cause.rstrip('.')}. Check the name and the way to the hub, "
            "or set `encoder` to a folder that holds the model with safetensors weights."
        ) from error
