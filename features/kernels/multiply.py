"""A matrix product that takes one row at a time and passes over its zeros."""

from features.kernels.lanes import Pointer


def multiply(
    rows: Pointer, count: int, inner: int, matrix: Pointer, width: int, out: Pointer
) -> None:
    """Add (count, inner) `rows` times the (inner, width) `matrix` to `out`."""
    for row in range(count):
        for place in range(inner):
            value = rows[row * inner + place]
            if value != 0:
                for column in range(width):
                    out[row * width + column] += value * matrix[place * width + column]
