import pytest
import soundfile

from stream_app.synthetic import SPECIES, cricket_song
from tests.support.models import CRICKET_RATE


@pytest.fixture(scope="session")
def write_songs():
    def write(folder, seeds=range(4), names=("Field cricket", "Tree cricket")):
        for name, species in zip(names, SPECIES, strict=False):
            (folder / name).mkdir(parents=True, exist_ok=True)
            for seed in seeds:
                song = cricket_song(species, 3, CRICKET_RATE, seed)
                soundfile.write(folder / name / f"{seed}.wav", song, CRICKET_RATE)
        return folder

    return write
