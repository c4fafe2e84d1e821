"""The numba kernels, and what calls them. Only `loader` is imported unless one needs compiling."""

LANES = 16
QUERIES_AT_ONCE = 8
