"""Ranking vehicles by how much they look like the AVs that a person has marked.

This orders the label page and nothing else: no vector or score is written where tracks are read.
"""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from svbrd.errors import InputError, needs_extra
from svbrd.trajectories.arrays import Bools, Floats

Embedding = Callable[[Sequence[bytes]], Floats]  # a unit vector for each JPEG
_SIDE = 224  # px
_SHRINKAGE = 1.0  # added to each variance, as a share of their mean


def load_embedding(name: str) -> Embedding:
    """An image model from a folder, the local cache or, only failing those, the model hub."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with needs_extra("video"):
        import cv2

        # By name, because checking their types would take longer than checking all of svbrd.
        torch, transformers = import_module("torch"), import_module("transformers")

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(local: bool) -> tuple[Any, Any]:
        options = {"local_files_only": local, "trust_remote_code": False}
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **options)
        return model.eval(), transformers.AutoImageProcessor.from_pretrained(name, **options)

    try:
        try:
            model, processor = load(local=True)
        except OSError:
            model, processor = load(local=False)
    except Exception as error:  # transformers and its HTTP client have no common base
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{name} could not be loaded: {reason}") from error

    def embed(jpegs: Sequence[bytes]) -> Floats:
        crops: Any = [cv2.imdecode(np.frombuffer(j, np.uint8), cv2.IMREAD_COLOR_RGB) for j in jpegs]
        # Squeezed to a square, because the usual centre crop would cut off the roof or the ends.
        squares = [cv2.resize(c, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) for c in crops]
        inputs = processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            hidden = model(**inputs).last_hidden_state
        pooled = hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))
        vectors: Floats = torch.nn.functional.normalize(pooled).double().numpy()
        return vectors

    return embed


def likeness(vectors: Floats, av: Bools) -> Floats:
    """Higher for a vector that differs from the rest of the traffic as the `av` examples do.

    Plain similarity is mostly a matter of colour and viewing angle. Dividing by the covariance of
    all the traffic discounts whatever ordinary vehicles differ in (a linear discriminant).
    """
    centred = vectors - vectors.mean(axis=0)
    covariance = centred.T @ centred / len(centred)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-12
    whitened = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), centred[av].mean(0))
    scores: Floats = centred @ whitened
    return scores
