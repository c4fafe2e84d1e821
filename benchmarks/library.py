"""The Python API on one core: small pushes, sensors, and how time grows with the work."""

import time
from dataclasses import replace

import numpy as np
import soxr
from threadpoolctl import threadpool_limits

from benchmarks import support
from benchmarks.support import label, show
from stream_app.api import Chunk, Engine, Readings, Sound, Span, classify, train

RATE = 44_100


def cpu_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def stream(model, samples, streams, chunk_s, seconds):
    """Drains after each round of chunks, as a live program would."""
    engine, size = Engine(model), round(chunk_s * RATE)
    for offset in range(0, seconds * RATE, size):
        for name in range(streams):
            piece = samples[offset + name * RATE :][:size]
            engine.push(Chunk(stream=str(name), samples=piece, rate=RATE, offset=offset))
        engine.drain()


def pushes(model, samples):
    for streams, chunk_s, seconds in (
        (1, 0.01, 60),
        (1, 0.5, 60),
        (1000, 0.1, 10),
        (1000, 0.5, 10),
    ):
        spent = cpu_seconds(lambda a=(streams, chunk_s, seconds): stream(model, samples, *a))
        title = f"Engine, {streams} streams, {chunk_s * 1000:.0f} ms chunks: stream s per CPU s"
        show(title, f"{streams * seconds / spent:,.0f}")


def sensors():
    examples = support.examples("smartwatch")
    model, tables = train(examples), [example.source for example in examples]
    values, names = np.concatenate([table.values for table in tables]), tables[0].names
    long = Readings(stream="", times=np.arange(len(values)) / 50, values=values, names=names)
    for title, sources in (("140 series", tables), ("joined into one", [long])):

        def work(sources=sources):
            return sum(len(list(classify(model, source))) for source in sources)

        show(
            f"smartwatch, {title}: windows per CPU s",
            f"{work() / cpu_seconds(work):,.0f}",
            ">= 10,000",
        )


def growth(model, examples, samples):
    def replayed(model, seconds, files=1):
        sound = Sound(samples[: seconds * RATE], RATE)
        return lambda: [list(classify(model, sound)) for _ in range(files)]

    def renamed(copies):
        """The same songs played at other speeds, as made-up further species."""
        return [
            replace(
                e,
                source=Sound(soxr.resample(e.source.samples, 1 + copy / 50, 1), RATE),
                group=f"{e.group} {copy}",
                spans=(Span(f"{label(e)} {copy}"),),
            )
            for copy in range(copies)
            for e in examples[::2]
        ]

    few, many = renamed(1), renamed(10)
    more_data = [replace(e, spans=(Span(label(e)[:-2]),)) for e in many]
    models = []
    pairs = {
        "audio": (replayed(model, 200), replayed(model, 2000)),
        "files": (replayed(model, 5, 30), replayed(model, 5, 300)),
        "streams": [lambda n=n: stream(model, samples, n, 0.5, 5) for n in (100, 1000)],
        "training data": (lambda: train(few), lambda: train(more_data)),
        "classes, training": [lambda data=data: models.append(train(data)) for data in (few, many)],
        "classes, classifying": [lambda i=i: replayed(models[i], 200)() for i in (0, -1)],
    }
    for name, (small, large) in pairs.items():
        repeats = 1 if "training" in name else 3
        ratio = 1 / cpu_seconds(small, repeats) * cpu_seconds(large, repeats)
        show(f"ten times the {name}: times the CPU", f"{ratio:.1f}", "<= 10")


def main():
    examples = support.decoded("insects")
    songs = np.concatenate([example.source.samples for example in examples])
    samples = (songs * 32767).astype(np.int16)
    with threadpool_limits(1):
        model = train(examples)
        pushes(model, samples)
        sensors()
        growth(model, examples, samples)


if __name__ == "__main__":
    main()
