"""What `run` costs with four live 48 kHz cameras and the model of 32 species.

The cameras play real song in real time over HTTP on loopback, so detections and clips are stored
throughout. The figures are those of the `run` process once it has started.
Usage: python -m benchmarks.station [SECONDS [MODEL]]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soxr

from benchmarks.processes import insect_model
from benchmarks.support import decoded, show
from tests.support.media_servers import endless_wav, serving
from tests.support.stations import StationProcess

RATE = 48_000
SOURCES = 4
SETTLING_S = 10


def songs():
    parts = [soxr.resample(e.source.samples, e.source.rate, RATE) for e in decoded("insects")[::5]]
    return np.array_split((np.concatenate(parts).clip(-1, 1) * 32767).astype("<i2"), SOURCES)


def camera(sounds):
    def play(peer, number):
        sound, step, due = sounds[number % SOURCES], RATE // 50, time.monotonic()
        peer.answer_http(endless_wav(sound[:0], rate=RATE))
        while True:
            for at in range(0, len(sound) - step, step):
                due += step / RATE
                if peer.closing.wait(due - time.monotonic()):
                    return
                peer.write(sound[at : at + step].tobytes())

    return play


def main(seconds="120", model=None):
    with tempfile.TemporaryDirectory() as folder, serving(camera(songs())) as address:
        model = Path(model).absolute() if model else insect_model(Path(folder))
        urls = [f"http://{address}/{number}" for number in range(SOURCES)]
        with StationProcess(model, *urls, cwd=folder) as station:
            station.until(lambda: station.get("status")["alive"] == SOURCES)
            time.sleep(SETTLING_S)
            process, peak = psutil.Process(station.process.pid), 0
            process.cpu_percent()
            for _ in range(int(seconds)):
                time.sleep(1)
                peak = max(peak, process.memory_info().rss)
            cpu = process.cpu_percent()
            show("run, four 48 kHz sources: CPU", f"{cpu:.1f}% of a core", "under 10%")
            show("run, four 48 kHz sources: memory", f"{peak / 1e6:.0f} MB", "under 250 MB")
            show("run, four 48 kHz sources: sounds stored", str(station.get("sounds")["count"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
