"""Audio as it arrives from a source, and cutting it into chunks."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import groupby, islice
from typing import NamedTuple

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


class Opening(NamedTuple):
    """A source's first blocks, the others, and whether the first came before their time was up."""

    head: list[Block]
    rest: Iterator[Block]
    is_early: bool


def read_ahead(blocks: Iterator[Block], for_s: float, audio_s: float) -> Opening:
    """Take blocks until `for_s` after the first, or until they end or amount to `audio_s`."""
    head = list(islice(blocks, 1))
    deadline = time.monotonic() + for_s
    while head and (audio_s := audio_s - len(head[-1].samples) / head[-1].rate) > 0:
        coming = _next_in_background(blocks)
        if not wait([coming], deadline - time.monotonic()).done:
            return Opening(head, _resumed(coming, blocks), False)
        if (block := coming.result()) is None:
            break
        head.append(block)
        if block.arrived - head[0].arrived >= for_s:
            return Opening(head, blocks, False)
    return Opening(head, blocks, True)


def _next_in_background(blocks: Iterator[Block]) -> Future[Block | None]:
    """A read cannot be given a time limit, nor may it hold up the exit as a pool's thread would."""
    coming: Future[Block | None] = Future()

    def read() -> None:
        try:
            coming.set_result(next(blocks, None))
        except Exception as error:
            coming.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return coming


def _resumed(coming: Future[Block | None], blocks: Iterator[Block]) -> Iterator[Block]:
    if (block := coming.result()) is not None:
        yield block
        yield from blocks


def _format(block: Block) -> tuple[object, ...]:
    return block.rate, block.samples.shape[1], block.samples.dtype
