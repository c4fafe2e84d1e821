"""Names for the array types used throughout."""

from typing import Any

import numpy as np

type Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]
type Ints = np.ndarray[Any, np.dtype[np.integer[Any]]]
type Bools = np.ndarray[Any, np.dtype[np.bool_]]
type Array = np.ndarray[Any, np.dtype[Any]]
