"""Real training, but only once for the same data and settings, which always give the same model."""

import hashlib
import os
import pickle

_FITS = {}
_shared = None


def share_fits(folder):
    """Lets the workers of one test run take each other's models from `folder`."""
    global _shared
    folder.mkdir(exist_ok=True)
    _shared = folder


def remember_fits(monkeypatch):
    from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier

    for estimator in (EDMClassifier, SupervisedClassifier):
        monkeypatch.setattr(estimator, "fit", _remembering(estimator.fit))


def _remembering(fit):
    def remembered(self, rows, labels, **stages):
        key = _digest(self, rows, labels, stages)
        if key not in _FITS:
            _FITS[key] = _load_or_fit(_shared / key, lambda: fit(self, rows, labels, **stages))
        return _FITS[key]

    return remembered


def _digest(estimator, rows, labels, stages):
    digest = hashlib.sha256(repr((type(estimator), estimator.get_params(), list(labels))).encode())
    digest.update(repr(stages.get("label_accuracy")).encode())
    for frame in (rows, *(stages[name] for name in ("evolving", "current") if name in stages)):
        digest.update(repr(list(frame.columns)).encode() + frame.to_numpy().tobytes())
    return digest.hexdigest()


def _load_or_fit(file, fit):
    if file.exists():
        return pickle.loads(file.read_bytes())
    fitted, draft = fit(), file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(pickle.dumps(fitted))
    draft.replace(file)
    return fitted
