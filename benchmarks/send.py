"""What `send` costs: an hour-long WAV at full speed, and 100 stations in real time.

Both go to Apache Kafka on this machine. The figures are those of the `send` process alone.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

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
    """Wall seconds, CPU seconds and peak megabytes of one whole `send`."""
    began = time.monotonic()
    process = subprocess.Popen([*STRIDULA, "send", source, "--broker", broker.address])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("send failed")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, peak_mb


def main():
    with tempfile.TemporaryDirectory() as name, Broker(Path(name) / "kafka") as broker:
        folder = Path(name)
        write_noise(folder / "hour.wav", 3600)
        wall_s, cpu_s, peak_mb = measure(folder / "hour.wav", broker)
        print(f"send, one hour at 44.1 kHz: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {peak_mb:.0f} MB")

        write_noise(folder / "clip.wav", STATION_S)
        sources = (f'[[sources]]\nsource = "clip.wav"\nstream = "{n}"\n' for n in range(STATIONS))
        (folder / "stations.toml").write_text("speed = 1\n" + "".join(sources))
        wall_s, cpu_s, peak_mb = measure(folder / "stations.toml", broker)
        print(
            f"send, {STATIONS} stations in real time: {cpu_s / wall_s:.0%} of a core, "
            f"{peak_mb:.0f} MB, {wall_s:.1f} s for {STATION_S} s of audio"
        )


if __name__ == "__main__":
    main()
