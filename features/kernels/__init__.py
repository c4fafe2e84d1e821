"""The numba kernels, and what calls them. Only `loader` is imported unless one needs compiling."""

LANES = 16
QUERIES_AT_ONCE = 8

# The shape of a window's relief. A tick is two frames.
BANDS = 64
MARGIN = 2
TICKS = 48
MAPS = 8
