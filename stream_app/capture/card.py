"""A sound card, through PortAudio."""

import queue
from collections.abc import Iterator
from typing import Any

from stream_app.capture.blocks import Block
from stream_app.capture.feed import Feed
from stream_app.capture.live import SourceError, keep_open
from stream_app.errors import StridulaError


def send_card(feed: Feed) -> None:
    sounddevice = _import_sounddevice()
    wanted = feed.settings.source.partition(":")[2]
    device = int(wanted) if wanted.isdecimal() else wanted or None
    try:
        rate = (
            feed.settings.rate or sounddevice.query_devices(device, "input")["default_samplerate"]
        )
        request = {
            "device": device,
            "samplerate": rate,
            "channels": feed.settings.channels or 1,
            "dtype": "int16",
        }
        sounddevice.check_input_settings(**request)
    except (ValueError, sounddevice.PortAudioError) as error:
        if not (inputs := "; ".join(input_devices())):
            raise StridulaError("no sound card here can record: connect one") from None
        cause = str(error).splitlines()[0].rstrip(":")
        raise StridulaError(f"cannot record ({cause}). The inputs here are: {inputs}") from None
    keep_open(feed, lambda: _record(sounddevice, request, feed.settings.watchdog))


def input_devices() -> list[str]:
    """One line for each device that can record, beginning with the SOURCE that picks it."""
    return [
        f"mic:{device['name']} ({device['default_samplerate']:g} Hz, "
        f"up to {device['max_input_channels']} channels)"
        for device in _import_sounddevice().query_devices()
        if device["max_input_channels"]
    ]


def _record(sounddevice: Any, request: dict[str, Any], watchdog_s: float) -> Iterator[Block]:
    blocks: queue.SimpleQueue[Block] = queue.SimpleQueue()

    def on_audio(samples: Any, _frames: int, _times: Any, status: Any) -> None:
        blocks.put(Block(samples.copy(), request["samplerate"], status.input_overflow))

    try:
        # Large blocks and a long buffer ride out the moments when Python is busy.
        blocksize = round(request["samplerate"] / 20)
        with sounddevice.InputStream(
            **request, blocksize=blocksize, latency=0.25, callback=on_audio
        ):
            while True:
                yield blocks.get(timeout=watchdog_s)
    except queue.Empty:
        raise SourceError(f"the sound card gave nothing for {watchdog_s:g} s") from None
    except (ValueError, sounddevice.PortAudioError) as error:
        raise SourceError(f"the sound card failed ({error})") from None


def _import_sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise StridulaError(
            'recording needs an extra: run pip install ".[microphone]" in the checkout'
        ) from None
    except OSError:
        raise StridulaError("recording needs PortAudio: install libportaudio2") from None
    return sounddevice
