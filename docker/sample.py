"""Write a model and a recording of synthetic crickets into a folder, for docker-compose.yml."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from stream_app.files import atomic_path
from stream_app.synthetic import SPECIES, cricket_song

RATE = 44_100
TRAINING_SEEDS, UNHEARD_SEEDS = range(6), range(6, 9)

folder = Path(sys.argv[1])
with TemporaryDirectory() as data:
    for name in SPECIES:
        Path(data, name).mkdir()
        for seed in TRAINING_SEEDS:
            song = cricket_song(name, 6, RATE, seed)
            soundfile.write(Path(data, name, f"{seed}.wav"), song, RATE)
    subprocess.run(["stridula", "train", data, "-o", folder / "crickets.stridula"], check=True)

songs = [cricket_song(name, 8, RATE, seed) for seed in UNHEARD_SEEDS for name in SPECIES]
pause = np.zeros(3 * RATE)
with atomic_path(folder / "meadow.wav") as scratch:
    samples = np.concatenate([part for song in songs for part in (song, pause)])
    soundfile.write(scratch, samples, RATE, format="WAV")
