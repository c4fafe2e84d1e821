"""Receiving Kafka's answers for aiokafka, straight into one buffer.

Its own way, through asyncio's streams, copies every sample twice more, and wakes for each 256 kB.
Each waking waits for the interpreter, which the classifier holds.
"""

import asyncio
import io
from typing import Any

from aiokafka.conn import AIOKafkaProtocol

_SIZE_BYTES = 4
_LARGE = 2**16  # more than any answer in a sign-in, whose length must be exact


class Receiver(AIOKafkaProtocol, asyncio.BufferedProtocol):  # type: ignore[misc]
    """Stands in for the stream's reader, which is asked in turn for a size and for an answer."""

    def __init__(self, closed: asyncio.Future[None], reader: Any, **options: Any) -> None:
        super().__init__(closed, reader, **options)
        reader.readexactly = self._next
        self._complete: asyncio.Queue[bytes | Exception] = asyncio.Queue()
        # A large answer keeps the end of an earlier one, which its decoder never reaches.
        self._large, self._view = io.BytesIO(), memoryview(b"")
        self._expect(_SIZE_BYTES, is_size=True)

    def get_buffer(self, sizehint: int) -> memoryview:
        self._view.release()  # a read may have found nothing
        self._view = self._buffer.getbuffer()[self._filled : self._wanted]
        return self._view

    def buffer_updated(self, nbytes: int) -> None:
        self._view.release()
        self._filled += nbytes
        if self._filled == self._wanted:
            whole = self._buffer.getvalue()  # without a copy, unless it is written to while held
            self._complete.put_nowait(whole)
            self._expect(int.from_bytes(whole) if self._is_size else _SIZE_BYTES, not self._is_size)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._view.release()
        self._complete.put_nowait(error or EOFError())

    def _expect(self, length: int, is_size: bool) -> None:
        self._filled, self._wanted, self._is_size = 0, length, is_size
        self._buffer = self._large if length >= _LARGE else io.BytesIO()
        if length > (held := self._buffer.seek(0, io.SEEK_END)):
            self._buffer.write(bytes(length - held))

    async def _next(self, _: int) -> bytes:
        if isinstance(found := await self._complete.get(), Exception):
            raise found
        return found
