"""Audio as it arrives from a source, and cutting it into chunks."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from msgspec import Struct, field

from features.arrays import Array

LIVE_CHUNK_S = 0.1
BULK_CHUNK_S = 1.0
MOST_CHUNK_BYTES = 2**19  # half of what a broker takes by default


class Block(Struct, frozen=True):
    """Samples shaped (frames, channels). `after_loss` if some are missing just before them."""

    samples: Array
    rate: float
    after_loss: bool = False
    arrived: float = field(default_factory=time.monotonic)


def recut(arrays: Iterable[Array], rate: float, seconds: float) -> Iterator[Array]:
    """Yield the same frames in pieces of `seconds`, each as soon as it is whole, then the rest."""
    held: list[Array] = []
    count = 0
    for array in arrays:
        frame_bytes = array.shape[1] * array.itemsize
        size = min(math.ceil(rate * seconds), MOST_CHUNK_BYTES // frame_bytes)
        held.append(array)
        count += len(array)
        if count >= size:
            joined = np.concatenate(held) if len(held) > 1 else array
            count %= size
            whole = len(joined) - count
            yield from (joined[at : at + size] for at in range(0, whole, size))
            held = [joined[whole:]] if count else []
    if count:
        yield np.concatenate(held)


def unbroken(blocks: Iterable[Block], pause_s: float) -> Iterator[Iterator[Block]]:
    """Split blocks into runs: at a loss, a change of format, or a pause over `pause_s`."""
    previous: Block | None = None
    run = 0

    def run_of(block: Block) -> int:
        nonlocal previous, run
        if previous is not None:
            run += (
                block.after_loss
                or _format(block) != _format(previous)
                or block.arrived - previous.arrived > pause_s
            )
        previous = block
        return run

    return (group for _, group in groupby(blocks, run_of))


def read_ahead(blocks: Iterator[Block], for_s: float, audio_s: float) -> tuple[list[Block], bool]:
    """Take blocks for `for_s`, and say whether they ended or reached `audio_s` before that."""
    head: list[Block] = []
    for block in blocks:
        head.append(block)
        audio_s -= len(block.samples) / block.rate
        if block.arrived - head[0].arrived >= for_s:
            return head, False
        if audio_s <= 0:
            break
    return head, True


def _format(block: Block) -> tuple[object, ...]:
    return block.rate, block.samples.shape[1], block.samples.dtype
