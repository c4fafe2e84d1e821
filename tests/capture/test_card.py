"""Choosing among cards, with a stand-in for PortAudio that lists them as Windows does."""

import sys
from types import SimpleNamespace

import pytest

from stream_app.capture import card
from stream_app.errors import StridulaError
from tests.support.sending import make_feed

APIS = ["MME", "Windows DirectSound", "Windows WASAPI"]
DEVICES = [
    *[("Microphone (USB Audio)", api) for api in range(3)],
    ("Microphone (UltraMic 192K 16 bi", 0),
    ("Microphone (UltraMic 192K 16 bit)", 2),
    *[("Twin", 0)] * 2,
]


class PortAudioError(Exception):
    pass


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    def check(device, samplerate, **_):
        if samplerate > 48_000 and DEVICES[device][1] != 2:
            raise PortAudioError("Invalid sample rate")

    usual = {"max_input_channels": 2, "default_samplerate": 44_100}
    devices = [
        usual | {"name": name, "hostapi": api, "index": index}
        for index, (name, api) in enumerate(DEVICES)
    ]
    stand_in = SimpleNamespace(
        query_devices=lambda index=None, kind=None: devices[index] if kind else devices,
        query_hostapis=lambda: [{"name": name} for name in APIS],
        default=SimpleNamespace(hostapi=0),
        check_input_settings=check,
        PortAudioError=PortAudioError,
    )
    monkeypatch.setitem(sys.modules, "sounddevice", stand_in)
    monkeypatch.setattr(card, "keep_open", lambda _feed, record, _send: record.args[1]["device"])


def test_each_listed_card_can_be_chosen():
    sources = [line.rpartition(" (")[0] for line in card.input_devices()]
    assert [card.send_card(make_feed(source)) for source in sources] == [0, 3, 5, 6, 4]


@pytest.mark.parametrize(
    ("source", "rate", "index"),
    [("mic:ultramic", None, 3), ("mic:ultramic", 192_000, 4), ("mic:USB WASAPI", None, 2)],
)
def test_the_first_host_api_that_can_record_is_taken(source, rate, index):
    assert card.send_card(make_feed(source, rate=rate)) == index


@pytest.mark.parametrize("source", ["mic:Twin", "mic:Microphone"])
def test_a_name_that_fits_two_cards_is_refused(source):
    with pytest.raises(StridulaError, match=r"several inputs.*mic:5 "):
        card.send_card(make_feed(source))
