"""Fits as bytes: deflated JSON with arrays in base64. It holds no pickle, so reading it runs no code."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hazardbench.records import Fit

_SMALLEST_INCLUSION = 1e-4
_WINDOW = 2**zlib.MAX_WBITS
"""How far back deflate can refer, in bytes."""


def pack(fits: Mapping[str, Sequence[Fit]]) -> bytes:
    """Each row's fits, one a split. Coefficients and risks are kept exactly, and probabilities to 1e-4."""
    rows = {suffix: [vars(_shrink(fit)) for fit in splits] for suffix, splits in fits.items()}
    text = json.dumps(rows, default=_encode).encode()
    # Rows often repeat each other, but the search for that is most of the time, and futile beyond the window.
    is_long = len(text) > _WINDOW * sum(map(len, rows.values()))
    deflater = zlib.compressobj(level=1, strategy=zlib.Z_RLE if is_long else zlib.Z_DEFAULT_STRATEGY)
    return deflater.compress(text) + deflater.flush()


def unpack(blob: bytes) -> dict[str, list[Fit]]:
    rows = json.loads(zlib.decompress(blob))
    return {suffix: [_fit(parts) for parts in splits] for suffix, splits in rows.items()}


def _shrink(fit: Fit) -> Fit:
    if fit.inclusion is not None:
        inclusion = np.where(fit.inclusion < _SMALLEST_INCLUSION, 0, fit.inclusion)
        fit = replace(fit, inclusion=inclusion.astype(np.float32))
    return fit if fit.survival is None else replace(fit, survival=fit.survival.astype(np.float32))


def _encode(array: np.ndarray) -> dict[str, Any]:
    at = np.flatnonzero(array)
    parts = {"at": at.astype("<u4"), "values": array.flat[at]} if 2 * at.size < array.size else {"values": array}
    texts = {name: base64.b64encode(part.tobytes()).decode() for name, part in parts.items()}
    return {"dtype": array.dtype.str, "shape": array.shape, **texts}


def _fit(parts: dict[str, Any]) -> Fit:
    arrays: dict[str, Any] = {
        name: _decode(part) for name, part in parts.items() if isinstance(part, dict) and name != "extras"
    }
    return Fit(**parts | arrays)


def _decode(part: dict[str, Any]) -> np.ndarray:
    values = np.frombuffer(base64.b64decode(part["values"]), part["dtype"])
    array = np.zeros(part["shape"], dtype=bool if values.dtype == bool else float)
    array.reshape(-1)[np.frombuffer(base64.b64decode(part["at"]), "<u4") if "at" in part else ...] = values
    return array
