"""When a live source's samples were taken, although its clock runs fast or slow."""

from collections import deque

HORIZON_S = 20.0


class SampleClock:
    """Follows the moment of sample 0 that the latest arrivals imply.

    Each arrival implies `arrived - frames / rate`. Buffers and networks only ever make that
    later, so the earliest of the last HORIZON_S is the best estimate. Drift moves it slowly and
    never adds up: at 200 ppm it is at most 4 ms behind.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._candidates: deque[tuple[float, float]] = deque()  # (origin, arrived), both rising

    def observe(self, frames: int, arrived: float) -> None:
        """Note that the run's first `frames` frames were in hand at the moment `arrived`."""
        origin = arrived - frames / self._rate
        while self._candidates and self._candidates[-1][0] >= origin:
            self._candidates.pop()
        self._candidates.append((origin, arrived))
        while self._candidates[0][1] < arrived - HORIZON_S:
            self._candidates.popleft()

    def moment(self, offset: int) -> float:
        """When the frame at `offset` was taken, on the clock of the arrivals."""
        return self._candidates[0][0] + offset / self._rate
