"""The windows of a Shack-Hartmann sensor."""

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import AnyArray, on_host
from ._settings import plain, plain_table
from ._waiting import on_own_thread


def find_windows(
    reference: AnyArray, *, min_light: float | None = None, size: int | None = None
) -> NDArray[np.float64]:
    """Finds the grid of spots in a frame, or in the file at a path.

    Returns a row of x, y, width and height for each lit one, as the setting `windows` takes them.
    """
    name = "`reference`"
    frame = plain(name, on_host(name, reference) if type(reference) is list else reference)
    settings = plain_table("", {"min_light": min_light, "size": size})
    numbers = on_own_thread(lambda: _native.find_windows(frame, settings))
    return np.array(numbers, np.float64).reshape(-1, 4)
