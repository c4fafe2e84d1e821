"""`classify` on big jobs: peak memory per process, the gain from a second core, other formats.

The audio is synthetic, and is written to a temporary folder (about 4 GB at most).
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.processes import Cost, insect_model, run_measured
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import STRIDULA

HOUR_S = 3600
LOOP_S = 60
SHORT_FILES = 20_000


def minute_of_song(rate: int) -> np.ndarray:
    seconds = LOOP_S / len(SPECIES)
    songs = [cricket_song(species, seconds, rate, seed) for seed, species in enumerate(SPECIES)]
    return np.resize(np.concatenate(songs), LOOP_S * rate)


def write_loop(path: Path, seconds: int, rate: int = 44_100) -> Path:
    minute = (minute_of_song(rate) * 32_767).astype(np.int16)
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        for _ in range(seconds // LOOP_S):
            file.write(minute)
    return path


def write_long_mp3(path: Path, seconds: int) -> Path:
    """MP3 frames can be joined end to end, which saves encoding all the hours."""
    import av

    options = {"write_xing": "0", "id3v2_version": "0"}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("mp3", 44_100, layout="mono", bit_rate=128_000)
        frame = av.AudioFrame.from_ndarray(minute_of_song(44_100)[None], "flt", "mono")
        frame.rate = 44_100
        container.mux([*stream.encode(frame), *stream.encode(None)])
    minute = path.read_bytes()
    with path.open("ab") as file:
        file.writelines([minute] * (seconds // LOOP_S - 1))
    return path


def write_short_files(folder: Path) -> Path:
    """Hard links to one three-second clip for each card."""
    for number in range(SHORT_FILES):
        card = folder / f"card{number // 1000:02}"
        if number % 1000:
            (card / f"{number % 1000:03}.wav").hardlink_to(card / "000.wav")
        else:
            card.mkdir(parents=True)
            song = cricket_song(next(iter(SPECIES)), 3, 44_100, number)
            soundfile.write(card / "000.wav", song, 44_100)
    return folder


def report(
    title: str, model: Path, path: Path, seconds: float, jobs: int = 1, repeats: int = 1
) -> Cost:
    output = "-o", path.with_name("results.jsonl"), "--overwrite"
    cost = run_measured([*STRIDULA, "classify", model, path, "-j", jobs, *output], repeats=repeats)
    print(
        f"{title:<28}{jobs:>6}{cost.wall_s:>8.1f}{cost.cpu_s:>8.1f}"
        f"{seconds / cost.cpu_s:>15,.0f}{cost.peak_mb:>9.0f}",
        flush=True,
    )
    return cost


def measure(model: Path, folder: Path) -> None:
    print(f"{'classify, whole process':<28} cores  wall s   CPU s  audio s/CPU s  peak MB")
    for title, name, seconds, rate in [
        ("1 h WAV, 44.1 kHz", "a.wav", HOUR_S, 44_100),
        ("1 h FLAC, 44.1 kHz", "a.flac", HOUR_S, 44_100),
        ("1 h WAV, 48 kHz", "a.wav", HOUR_S, 48_000),
        ("1 h WAV, 192 kHz", "a.wav", HOUR_S, 192_000),
        ("10 min WAV, 250 kHz", "a.wav", 600, 250_000),
    ]:
        report(title, model, write_loop(folder / name, seconds, rate), seconds, repeats=3)
        (folder / name).unlink()
    report("15 h MP3, 44.1 kHz", model, write_long_mp3(folder / "a.mp3", 15 * HOUR_S), 15 * HOUR_S)
    (folder / "a.mp3").unlink()
    cards = write_short_files(folder / "cards")
    report(f"{SHORT_FILES:,} WAVs of 3 s", model, cards, 3 * SHORT_FILES, jobs=2)
    night = write_loop(folder / "night.wav", 10 * HOUR_S)
    os.sync()
    one, two = (
        report("10 h WAV, 44.1 kHz", model, night, 10 * HOUR_S, jobs, repeats=3) for jobs in (1, 2)
    )
    print(f"two cores against one: {one.wall_s / two.wall_s:.2f} ×")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(insect_model(Path(folder)), Path(folder))


if __name__ == "__main__":
    main()
