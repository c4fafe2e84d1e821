import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from stream_app.kafka.connection import Connection
from tests.support.broker import free_port
from tests.support.environment import run_stridula
from tests.support.media_servers import RATE, serving, wav_bytes
from tests.support.sending import (
    joined,
    kafka_arguments,
    noise,
    read_chunks,
    runs_of,
    send_process,
    until,
)

SOUND = noise(12 * RATE)


def test_a_folder_goes_through_although_one_file_is_broken(tmp_path, connection):
    (folder := tmp_path / "meadow").mkdir()
    (folder / "a.wav").write_bytes(wav_bytes(SOUND))
    (folder / "b.wav").touch()
    (folder / "grillon é.flac").write_bytes(wav_bytes(SOUND[:99], container="FLAC"))
    done = run_stridula("send", folder, *kafka_arguments(connection))
    assert done.returncode == 1
    assert "b.wav: the file is empty" in done.stderr
    first, second = runs_of(read_chunks(connection))
    assert (second[0].stream, second[0].run[:20]) == ("meadow", "grillon %C3%A9.flac#")
    np.testing.assert_array_equal(joined(first), SOUND)
    np.testing.assert_array_equal(joined(second), SOUND[:99])
    assert [chunk.end for chunk in second] == [False, True]


def test_a_piped_recording_is_sent_whole_through_a_tiny_buffer(connection):
    options = ("--stream", "clip", "--buffer-mb", 0.01, "--speed", 0)
    with send_process("-", connection, *options, stdin=subprocess.PIPE) as process:
        process.communicate(wav_bytes(SOUND))
    assert process.returncode == 0
    chunks = read_chunks(connection)
    np.testing.assert_array_equal(joined(chunks), SOUND)
    assert chunks[0].time is None


def test_several_live_sources_until_sigterm(tmp_path, connection):
    def camera(peer, _number):
        peer.begin_rtsp(b"admin:hunter2")
        for at in range(0, 600 * RATE, RATE // 10):
            peer.write_rtp(SOUND[: RATE // 10], at)
            peer.closing.wait(0.1)

    def streams():
        os.write(process.stdin.fileno(), SOUND[: RATE // 10].tobytes())
        return {chunk.stream for chunk in read_chunks(connection)}

    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "a.wav").write_bytes(wav_bytes(SOUND))
    began = datetime.now(UTC)
    with serving(camera) as address:
        (config := tmp_path / "stations.toml").write_text(
            f'[[sources]]\nsource = "rtsp://admin:hunter2@{address}"\n'
            '[[sources]]\nsource = "card"\nfollow = true\nsettle = 0.1\n'
            f'[[sources]]\nsource = "-"\nstream = "pipe"\nrate = {RATE}\n'
        )
        with send_process(config, connection, stdin=subprocess.PIPE) as process:
            until(lambda: streams() == {address, "card", "pipe"})
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
            assert b"hunter2" not in process.stderr.read()
    for run in runs_of(read_chunks(connection)):
        assert run[-1].end
        assert run[-1].offset == len(joined(run))
        if run[0].stream != "card":
            assert began - timedelta(seconds=10) < run[0].time < datetime.now(UTC)


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in sound card is ALSA's")
def test_a_sound_card(tmp_path, connection):
    try:
        import sounddevice  # noqa: F401
    except ImportError, OSError:
        pytest.skip("sounddevice or PortAudio is not installed")
    # The device plays a file. It also writes a copy to a pipe, and draining that sets its pace.
    (sound := noise(200 * RATE)).tofile(played := tmp_path / "played.raw")
    os.mkfifo(wire := tmp_path / "wire")
    (tmp_path / ".asoundrc").write_text(
        f'pcm.bench {{ type file slave.pcm null file "{wire}" infile "{played}" }}'
    )
    home, stop = os.environ | {"HOME": str(tmp_path)}, threading.Event()

    def play():
        while not stop.wait(0.05):
            with suppress(BlockingIOError):
                os.read(cable, 2 * RATE // 20)

    cable = os.open(wire, os.O_RDWR | os.O_NONBLOCK)
    (player := threading.Thread(target=play)).start()
    try:
        wrong = run_stridula("send", "mic:nonesuch", *kafka_arguments(connection), env=home)
        with send_process("mic:bench", connection, "--rate", RATE, env=home) as process:
            until(lambda: len(read_chunks(connection)) > 10)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
    finally:
        stop.set()
        player.join()
        os.close(cable)
    assert wrong.returncode == 1
    assert "mic:bench (44100 Hz" in wrong.stderr
    run = runs_of(read_chunks(connection))[0]
    assert (run[0].rate, run[0].time is not None, run[-1].end) == (RATE, True, True)
    np.testing.assert_array_equal(joined(run), sound[: run[-1].offset])


def test_no_broker_is_a_failure_with_its_cause(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(SOUND))
    nobody = Connection(f"127.0.0.1:{free_port()}")
    done = run_stridula("send", path, *kafka_arguments(nobody), "--patience", 0.3)
    assert done.returncode == 1
    assert f"13 messages were not delivered: no answer from Kafka at {nobody.broker}" in done.stderr


def test_a_second_url_is_refused_without_quoting_it():
    done = run_stridula("send", "-", "rtsp://a:hunter2@cam.test", "--broker", "127.0.0.1:1")
    assert done.returncode == 1
    assert done.stderr == "Error: give one SOURCE; for several, name a folder or a TOML file\n"
