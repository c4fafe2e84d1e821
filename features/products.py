"""Matrix products in which no value depends on the rest of the batch, as it does in BLAS."""

import numpy as np

from features.arrays import Floats
from features.kernels import LANES
from features.kernels.loader import run_kernel


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` in float32, where `right` is one matrix or a stack of them."""
    *stack, inner, width = right.shape
    if left.shape[1] != inner:
        raise ValueError(f"expected {inner} columns, got {left.shape[1]}")
    if width < LANES:
        padding = np.zeros((*stack, inner, LANES - width), np.float32)
        return product(left, np.concatenate([right, padding], axis=-1))[..., :width]
    left, right = np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32)
    out = np.empty((*stack, len(left), width), np.float32)
    run_kernel("mix", left, len(left), inner, right, len(right) if stack else 1, width, out)
    return out
