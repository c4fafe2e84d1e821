"""Seeded traffic for the fault suite, and the verdict on what came out of Kafka."""

import json
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_app.engine.engine import Engine
from stream_app.engine.replay import replay
from stream_app.model.inputs import Chunk
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.models import Sound
from tests.support.workers import PATIENCE_S

START = datetime(2026, 6, 1, 21, 30, tzinfo=UTC)
N_RECORDINGS = 8
SOURCE_FIELDS = ("id", "stream", "run", "path", "chunks")


def content(record):
    """A record, or its JSON, without what tells the worker's from that of offline replay."""
    fields = json.loads(record if isinstance(record, bytes) else msgspec.json.encode(record))
    return {name: value for name, value in fields.items() if name not in SOURCE_FIELDS}


def place(fields):
    """What tells one record of a run from the others."""
    return fields["start_s"], fields["label"] if "continues" in fields else None


class Recording(Sound):
    """Audio in memory, which can be replayed offline or cut into chunks."""

    def chunk(self, stream, first, stop, run="run", end=None):
        return Chunk(
            stream=stream,
            run=run,
            samples=self.samples[first:stop, None],
            rate=self.rate,
            offset=first,
            time=self.start and self.start + timedelta(seconds=first / self.rate),
            end=stop >= self.frames if end is None else end,
        )

    def chunks(self, stream, seconds, run="run"):
        size = round(seconds * self.rate)
        return [self.chunk(stream, at, at + size, run) for at in range(0, self.frames, size)]

    def replayed(self, model):
        """Its results and detections, offline."""
        return [content(r) for per in ("window", "event") for r in replay(model, self, "", per)]


def synthetic_night(rate, seed, bouts=3, start=None):
    """Bouts of synthetic cricket song, with faint noise between them."""
    random = np.random.default_rng(seed)
    pieces = []
    for bout in range(bouts):
        species = SPECIES[(seed + bout) % len(SPECIES)]
        pieces.append(cricket_song(species, random.uniform(3, 6), rate, 1000 + 10 * seed + bout))
        pieces.append(random.normal(0, 1e-3, round(random.uniform(1, 4) * rate)))
    samples = np.clip(np.concatenate(pieces[:-1]), -1, 1) * 32767
    return Recording(samples.astype(np.int16), rate, start)


def undisturbed(model, chunks):
    """What one engine gives for these chunks, knowing that nothing came before them."""
    engine = Engine(model)
    for chunk in [replace(chunks[0], start=True), *chunks[1:]]:
        engine.push(chunk)
    output = engine.drain()
    return [content(record) for record in [*output.results, *output.detections]]


class Traffic(threading.Thread):
    """Streams that each send one run after another, `speed` seconds of audio a second in all.

    One recording in four needs resampling. One run in four loses and repeats chunks, and one in
    six lacks its beginning; offline replay cannot show that, so there the reference is an engine
    that nothing disturbs.
    """

    def __init__(self, model, sender, seed, n_streams, speed):
        super().__init__(daemon=True)
        self.expected = {}
        self._model = model
        self._sender = sender
        self._names = [f"station-{n}" for n in range(n_streams)]
        self._speed = speed
        self._stopping = threading.Event()
        self._recordings = [
            synthetic_night(model.rate if n % 4 else 48_000, seed + n, start=START)
            for n in range(N_RECORDINGS)
        ]
        self._replayed = cache(lambda n: self._recordings[n].replayed(model))
        self._streams = [
            self._chunks(name, np.random.default_rng([seed, n]))
            for n, name in enumerate(self._names)
        ]

    def run(self):
        due = time.monotonic()
        while self._streams:
            for stream in list(self._streams):
                if (chunk := next(stream, None)) is None:
                    self._streams = [other for other in self._streams if other is not stream]
                    continue
                self._sender.send(chunk)
                due += len(chunk.samples) / chunk.rate / self._speed
                self._stopping.wait(max(0, due - time.monotonic()))

    def finish(self):
        """Send the rest of each run."""
        self._stopping.set()
        self.join(PATIENCE_S)
        assert not self._streams
        for name in self._names:
            self._sender.flush(name)

    def abandon(self):
        self._streams = []
        self._stopping.set()
        self.join(PATIENCE_S)

    def _chunks(self, stream, random):
        while not self._stopping.is_set():
            run = random.bytes(6).hex()
            number = random.integers(N_RECORDINGS)
            recording = self._recordings[number]
            # Whole tenths of a second, so that each chunk's time is exact.
            chunks = recording.chunks(stream, random.choice([0.1, 0.3, 0.5, 1.7]), run)
            if random.random() < 1 / 3:  # ended as an idle run is: by an empty chunk
                last = recording.chunk(stream, chunks[-1].offset, recording.frames, run, end=False)
                chunks[-1:] = last, recording.chunk(stream, recording.frames, recording.frames, run)
            if random.random() < 1 / 4:
                lost, repeated = random.integers(1, len(chunks) - 3, size=2)
                chunks.insert(repeated, chunks[repeated])
                del chunks[lost]
                self.expected[stream, run] = undisturbed(self._model, chunks)
            elif random.random() < 2 / 9:
                del chunks[: random.integers(1, len(chunks) // 2)]
                self.expected[stream, run] = undisturbed(self._model, chunks)
            else:
                self.expected[stream, run] = self._replayed(number)
            yield from chunks


def compare(expected, values):
    """Count how the messages from the output topics differ from `expected`, by (stream, run).

    Also give a few of the faults, in words.
    """
    wanted = {(*run, *place(r)): r for run, records in expected.items() for r in records}
    counts = Counter(results=0, detections=0, repeats=0, missing=0, different=0, invented=0)
    first_seen, ids, examples = {}, set(), []
    for value in values:
        fields = json.loads(value)
        key = (fields["stream"], fields["run"], *place(fields))
        if key not in wanted:
            verdict = "invented"
        elif key in first_seen:  # byte for byte, the id too
            verdict = "repeats" if first_seen[key] == hash(value) else "different"
        elif content(value) != wanted[key] or fields["id"] in ids:
            verdict = "different"
        else:
            verdict = "detections" if "continues" in fields else "results"
        first_seen.setdefault(key, hash(value))
        ids.add(fields["id"])
        counts[verdict] += 1
        if verdict in ("invented", "different") and len(examples) < 5:
            examples.append(f"{verdict}: {value.decode()}, expected {wanted.get(key)}")
    missing = sorted(wanted.keys() - first_seen.keys(), key=str)
    counts["missing"] = len(missing)
    return dict(counts), examples + [f"missing: {key}" for key in missing[:10]]
