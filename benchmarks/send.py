"""What `send` costs: an hour-long WAV at full speed, and 100 stations in real time.

Both go to Apache Kafka on this machine. The figures are those of the `send` process alone.
"""

import tempfile
from pathlib import Path

import soundfile

from benchmarks.processes import run_measured
from tests.support.broker import Broker
from tests.support.environment import STRIDULA
from tests.support.sending import noise

RATE = 44_100
STATIONS = 100
STATION_S = 20


def write_noise(path, seconds):
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for second in range(seconds):
            file.write(noise(RATE, seed=second))


def measure(source, broker):
    return run_measured([*STRIDULA, "send", source, "--broker", broker.address])


def main():
    with tempfile.TemporaryDirectory() as name, Broker(Path(name) / "kafka") as broker:
        folder = Path(name)
        write_noise(folder / "hour.wav", 3600)
        print("send, one hour at 44.1 kHz:", measure(folder / "hour.wav", broker))

        write_noise(folder / "clip.wav", STATION_S)
        sources = (f'[[sources]]\nsource = "clip.wav"\nstream = "{n}"\n' for n in range(STATIONS))
        (folder / "stations.toml").write_text("speed = 1\n" + "".join(sources))
        cost = measure(folder / "stations.toml", broker)
        print(
            f"send, {STATIONS} stations in real time: {cost.cpu_s / cost.wall_s:.0%} of a core, "
            f"{cost.peak_mb:.0f} MB, {cost.wall_s:.1f} s for {STATION_S} s of audio"
        )


if __name__ == "__main__":
    main()
