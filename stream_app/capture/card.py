"""A sound card, through PortAudio."""

import queue
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from stream_app.capture.blocks import Block
from stream_app.capture.feed import Feed
from stream_app.capture.live import SourceError, keep_open, send_live
from stream_app.errors import StridulaError


def send_card(feed: Feed) -> None:
    sounddevice, settings = _import_sounddevice(), feed.settings
    channels = settings.channels or (2 if settings.channel == "each" else settings.channel or 1)
    cause = "no input has that name"
    try:
        for device in _candidates(sounddevice, settings.source.partition(":")[2]):
            rate = settings.rate or device["default_samplerate"]
            request = {"device": device["index"], "samplerate": rate, "channels": channels}
            try:
                sounddevice.check_input_settings(**request, dtype="int16")
            except sounddevice.PortAudioError as error:
                cause = str(error)
                continue
            record = partial(_record, sounddevice, request, settings.watchdog)
            return keep_open(feed, record, send_live)
    except (ValueError, sounddevice.PortAudioError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
    if not (inputs := "; ".join(input_devices())):
        raise StridulaError("no sound card here can record: connect one")
    raise StridulaError(f"cannot record ({cause}). The inputs here are: {inputs}")


def input_devices() -> list[str]:
    """One line for each device that can record, beginning with the SOURCE that picks it."""
    inputs = _inputs(_import_sounddevice())
    alike = Counter((device["name"], device["hostapi"]) for device in inputs)
    lines: dict[object, str] = {}
    for device in inputs:
        name, is_twin = device["name"], alike[device["name"], device["hostapi"]] > 1
        choice = device["index"] if is_twin else name
        lines.setdefault(
            choice,
            f"mic:{choice} ({f'{name}, ' * is_twin}{device['default_samplerate']:g} Hz, "
            f"up to {device['max_input_channels']} channels)",
        )
    return list(lines.values())


def _inputs(sounddevice: Any) -> list[dict[str, Any]]:
    """Those of the usual host API first."""
    devices = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    return sorted(devices, key=lambda device: device["hostapi"] != sounddevice.default.hostapi)


def _candidates(sounddevice: Any, wanted: str) -> list[dict[str, Any]]:
    """The card that `wanted` means, once for each host API that offers it."""
    if not wanted or wanted.isdecimal():
        return [sounddevice.query_devices(int(wanted) if wanted else None, "input")]
    inputs, apis = _inputs(sounddevice), sounddevice.query_hostapis()
    words = re.compile(".*".join(map(re.escape, wanted.split())), re.IGNORECASE)
    found = [device for device in inputs if device["name"].casefold() == wanted.casefold()] or [
        device
        for device in inputs
        if words.search(f"{device['name']} {apis[device['hostapi']]['name']}")
    ]
    in_api = Counter(device["hostapi"] for device in found)
    if found and in_api[found[0]["hostapi"]] > 1:
        raise ValueError("several inputs have that name")
    return [device for device in found if in_api[device["hostapi"]] == 1]


def _record(sounddevice: Any, request: dict[str, Any], watchdog_s: float) -> Iterator[Block]:
    blocks: queue.SimpleQueue[Block] = queue.SimpleQueue()

    def on_audio(samples: Any, _frames: int, _times: Any, status: Any) -> None:
        blocks.put(Block(samples.copy(), request["samplerate"], status.input_overflow))

    try:
        # Large blocks and a long buffer ride out the moments when Python is busy.
        blocksize = round(request["samplerate"] / 20)
        with sounddevice.InputStream(
            **request, dtype="int16", blocksize=blocksize, latency=0.25, callback=on_audio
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
