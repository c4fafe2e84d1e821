"""Names for the array types used throughout."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    Floats: TypeAlias = np.ndarray[Any, np.dtype[np.floating[Any]]]
    Ints: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]
    Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
    Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
else:
    Floats = Ints = Bools = Array = np.ndarray
