import numpy as np
import pytest

from features.audio.channels import one_channel
from stream_app.engine.engine import Engine
from stream_app.engine.replay import replay
from stream_app.model.inputs import Chunk, Sound
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.models import CRICKET_RATE

SONG = cricket_song(SPECIES[0], 6, CRICKET_RATE, 9).astype(np.float32)


def memberships(model, samples):
    return [result.memberships for result in replay(model, Sound(samples, CRICKET_RATE), "")]


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.9), (1, 1, -1, -1), (0, 1, -1), (1, -0.5, -0.5)])
def test_channels_that_would_cancel_add_up(gains):
    mixed = one_channel(SONG[:, None] * np.float32(gains) + 0.25 * np.sign(gains))
    np.testing.assert_allclose(np.diff(mixed), np.diff(SONG) * np.abs(gains).mean(), atol=1e-6)


def test_unrelated_channels_are_averaged(cricket_model):
    both = np.column_stack([SONG, np.random.default_rng(0).normal(0, 0.05, len(SONG))])
    both = both.astype(np.float32)
    assert memberships(cricket_model, both) == memberships(cricket_model, both.mean(axis=1))


def test_an_inverted_channel_gives_the_results_of_the_song(cricket_model):
    inverted = np.column_stack([SONG, -SONG])
    assert memberships(cricket_model, inverted) == memberships(cricket_model, SONG)


@pytest.mark.parametrize("size", [333, 8000, 50_000])
def test_mixing_does_not_depend_on_the_chunks(cricket_model, size):
    both = np.column_stack([SONG, SONG * np.cos(np.arange(len(SONG)) / 9000)]).astype(np.float32)
    engine, found = Engine(cricket_model), []
    for at in range(0, len(both), size):
        engine.push(Chunk(stream="a", samples=both[at : at + size], rate=CRICKET_RATE, offset=at))
        found += [result.memberships for result in engine.drain().results]
    assert found == memberships(cricket_model, both)


def test_a_stream_may_change_its_number_of_channels(cricket_model):
    engine = Engine(cricket_model)
    for at, channels in zip(range(0, len(SONG), 12_000), [1, 2, 2, 1, 1, 2, 1, 2], strict=True):
        samples = np.tile(SONG[at : at + 12_000, None], channels)
        engine.push(Chunk(stream="a", samples=samples, rate=CRICKET_RATE, offset=at))
    assert [one.memberships for one in engine.drain().results] == memberships(cricket_model, SONG)
