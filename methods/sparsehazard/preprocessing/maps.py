"""How each step changes values, given what it has learned.

The transformers call these, and so does a stored model, which then need not wait for scikit-learn's import.
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_number
from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.preprocessing.step import blocks, by_column, read_columns

Namer = Callable[[int], str]
"""What a message calls the column at a position."""

PSEUDOCOUNT = 1.0
TILE_HEIGHT = 1024
"""Of a tall matrix, so many rows are mapped at a time: they stay in the cache, whichever way it lies."""
_LARGEST_LOG = 30

NORMAL_SCORES = np.linspace(-2.5, 2.5, 11)
SHARES = np.r_[0, [NormalDist().cdf(score) for score in NORMAL_SCORES[1:-1]], 1]
RANK_SCORES = (SHARES - 0.5) * np.sqrt(12)
"""The quantiles that serve as knots, and their scores on two scales, each with a variance near 1."""


def by_position(position: int) -> str:
    return f"{position} (from 0)"


def mapped(X: Matrix, function: Callable[[Floats, slice], Floats], height: int = TILE_HEIGHT) -> Matrix:
    """`function` of each tile and the place of its columns. Genotypes and float32 come out as float32."""
    result = np.empty_like(X, dtype=np.result_type(X.dtype, np.float32))
    for top in range(0, len(X), height):
        rows = slice(top, top + height)
        for columns, block in blocks(X[rows]):
            result[rows, columns] = function(block, columns)
    return result


def logged(block: Floats, pseudocount: float, name: Namer) -> Floats:
    check_number("pseudocount", pseudocount, 0)
    low = np.any(block <= -pseudocount, axis=0)
    require(
        not low.any(),
        f"log2(x + {pseudocount:g}) is not defined for all of column "
        f"{name(int(low.argmax()))}: is it logged or centred already?",
    )
    return np.log2(block + pseudocount)


def ranked(block: Floats, known: Floats) -> Floats:
    """The shares of `RankTransform`, among the sorted values `known`."""
    twice = np.empty(block.shape[::-1])
    for out, column, values in zip(twice, np.ascontiguousarray(known.T), np.ascontiguousarray(block.T), strict=True):
        order = values.argsort()  # sorted values are found several times as fast
        out[order] = column.searchsorted(values[order], "left") + column.searchsorted(values[order], "right")
    count = np.maximum(np.sum(~np.isnan(known), axis=0), 1)
    return np.where(np.isnan(block), np.nan, twice.T / (2 * count))


def imputed(block: Floats, mean: Floats) -> Floats:
    """In place."""
    np.copyto(block, mean, where=np.isnan(block))
    return block


def clipped(block: Floats, low: Floats, high: Floats) -> Floats:
    """In place."""
    np.maximum(block, low, out=block)
    return np.minimum(block, high, out=block)


def broken_line(block: Floats, knots: Floats, normality: Floats) -> Floats:
    """The scores of `QuantileScores`, for a block of columns with these knots."""
    scores = RANK_SCORES[:, None] + (NORMAL_SCORES - RANK_SCORES)[:, None] * normality
    width = np.diff(knots, axis=0)
    first, last = scores.copy(), scores.copy()
    for k in range(len(width)):
        np.copyto(first[k + 1], first[k], where=width[k] == 0)
        np.copyto(last[-k - 2], last[-k - 1], where=width[-k - 1] == 0)
    scores = (first + last) / 2
    slopes = np.divide(np.diff(scores, axis=0), width, out=np.zeros(width.shape), where=width > 0)

    result = np.empty_like(block)
    result[:] = scores[0]
    height = max(1, 2**15 // block.shape[1])  # rows that stay in cache over all the passes
    for top in range(0, len(block), height):
        values, total = block[top : top + height], result[top : top + height]
        part = np.empty_like(values)
        for left, right, slope in zip(knots[:-1], knots[1:], slopes, strict=True):
            np.minimum(values, right, out=part)
            np.maximum(part, left, out=part)
            part -= left
            part *= slope
            total += part
    return result


def normalised(X: Matrix, reference: Floats, pseudocount: float, name: Namer) -> Matrix:
    """The logs of `CountNormalizer`. A sample's depth needs all of its columns, so this takes no blocks."""
    check_number("pseudocount", pseudocount, 1e-12)
    require_counts(X, name)
    counts, used = read_columns(X, slice(None)), ~np.isnan(reference)
    ratios = count_logs(counts[:, used]) - reference[used]
    ratios.sort(axis=1)  # The missing come last. NumPy's nanmedian is several times as slow.
    known, rows = np.count_nonzero(~np.isnan(ratios), axis=1), np.arange(len(ratios))
    depth = np.exp((ratios[rows, (known - 1) // 2] + ratios[rows, known // 2]) / 2)
    return np.log2(counts / depth[:, None] + pseudocount).astype(np.result_type(X.dtype, np.float32))


def count_logs(counts: Floats) -> Floats:
    return np.log(np.where(counts > 0, counts, np.nan))


def require_unlogged(X: Matrix, step: str, name: Namer) -> None:
    negative = by_column(lambda block: np.any(block < 0, axis=0), X)
    require(
        not negative.any(),
        f"{step} needs expression that is neither logged nor centred. "
        f"Negative values in data: column {name(negative.argmax())}",
    )


def require_counts(X: Matrix, name: Namer) -> None:
    require_unlogged(X, "CountNormalizer", name)
    require(may_be_counts(X), f"normalising needs counts, but these are fractions under {_LARGEST_LOG}, as logs are")


def may_be_counts(X: Matrix) -> bool:
    """Whether the values are neither centred nor logged. Estimated counts need not be whole."""
    if np.any(X < 0):
        return False
    return bool(np.any(X > _LARGEST_LOG) or not np.any(X % 1 > 0))
