import ssl
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import trustme

from stream_app.capture import live
from stream_app.capture.network import send_url
from tests.support.media_servers import RATE, encoded, endless_wav, serving, wav_bytes
from tests.support.sending import joined, make_feed, noise, running, until

SOUND = noise(6 * RATE)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(live, "FIRST_DELAY_S", 0.05)


def answer_with_file(peer, _number):
    body = wav_bytes(SOUND)
    peer.answer_http(body, f"Content-Length: {len(body)}")


def test_a_camera_that_drops_or_goes_silent_is_reopened_as_a_new_run(caplog):
    def camera(peer, number):
        peer.begin_rtsp(b"admin:s3/cret")
        peer.write_rtp(noise(RATE, seed=number))
        if number == 1:
            peer.closing.wait()

    with serving(camera) as address:
        feed = make_feed(f"RTSP://admin:s3%2Fcret@{address}/yard", watchdog=2)
        with running(send_url, feed) as sent:
            until(lambda: len(sent.ended) >= 3)
    for number, run in enumerate(sent.runs[:3]):
        assert (run[0].offset, run[0].rate, run[0].run) == (0, RATE, sent.ended[number])
        np.testing.assert_array_equal(joined(run), noise(RATE, seed=number))
    assert "no audio for 2 s" in caplog.text
    assert "cret" not in caplog.text


def test_lost_packets_are_not_spliced_over():
    def camera(peer, _number):
        peer.begin_rtsp(b"a:b")
        peer.write_rtp(SOUND[:RATE])
        peer.write_rtp(SOUND[2 * RATE :], offset=2 * RATE)

    with serving(camera) as address, running(send_url, make_feed(f"rtsp://a:b@{address}")) as sent:
        until(lambda: len(sent.ended) >= 2)
    np.testing.assert_array_equal(joined(sent.runs[0]), SOUND[:RATE])
    np.testing.assert_array_equal(joined(sent.runs[1]), SOUND[2 * RATE :])


def test_a_wrong_password_is_named_as_the_cause_but_not_shown(caplog):
    with serving(lambda peer, _: peer.begin_rtsp(b"admin:right")) as address:
        feed = make_feed(f"rtsp://admin:hunter2@{address}/yard?token=hunter2")
        with running(send_url, feed) as sent:
            until(lambda: len(caplog.messages) >= 3)
    assert not sent.pieces
    assert "401" in caplog.text
    assert "hunter2" not in caplog.text
    assert [message.split()[-2] for message in caplog.messages[:3]] == ["0.05", "0.1", "0.2"]


def test_a_servers_opening_burst_is_dated_in_the_past(monkeypatch):
    monkeypatch.setattr(live, "WARM_UP_S", 60)  # however slow this machine is
    began = datetime.now(UTC)
    with (
        serving(lambda peer, _: peer.answer_http(endless_wav(SOUND))) as address,
        running(send_url, make_feed(f"http://{address}/live.wav")) as sent,
    ):
        until(lambda: sent.ended)
    run = sent.runs[0]
    np.testing.assert_array_equal(joined(run), SOUND)
    assert began <= run[0].time + timedelta(seconds=6) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("container", "codec"), [("mp3", "libmp3lame"), ("adts", "aac"), ("wav", "pcm_s24le")]
)
def test_coded_streams_keep_their_pitch_and_level(container, codec):
    tone = (2**14 * np.sin(2 * np.pi * 3000 * np.arange(4 * RATE) / RATE)).astype(np.int16)
    body = encoded(tone, container, codec)
    with (
        serving(lambda peer, _: peer.answer_http(body)) as address,
        running(send_url, make_feed(f"http://{address}/radio")) as sent,
    ):
        until(lambda: sent.ended)
    second = joined(sent.runs[0])[RATE : 2 * RATE, 0]
    assert np.abs(np.fft.rfft(second)).argmax() == 3000
    assert second.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


def test_a_file_on_a_web_server_is_sent_once_and_undated():
    with serving(answer_with_file) as address:
        send_url(feed := make_feed(f"http://{address}/clip.wav"))
    (run,) = feed.sink.runs
    np.testing.assert_array_equal(joined(run), SOUND)
    assert run[0].time is None


@pytest.mark.parametrize(
    ("name", "trusted", "accepted"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("other.test", True, False)],
)
def test_certificates_are_verified(name, trusted, accepted, tmp_path, monkeypatch, caplog):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with (
        serving(answer_with_file, context) as address,
        running(send_url, make_feed(f"https://{address}/clip.wav")) as sent,
    ):
        until(lambda: sent.ended or caplog.messages)
    assert bool(sent.pieces) == accepted


def test_a_playlist_cannot_name_a_local_file(tmp_path, caplog):
    (private := tmp_path / "private.aac").write_bytes(encoded(SOUND, "adts", "aac"))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nfile:{private}\n#EXT-X-ENDLIST\n"
    with (
        serving(lambda peer, _: peer.answer_http(playlist.encode())) as address,
        running(send_url, make_feed(f"http://{address}/list.m3u8")) as sent,
    ):
        until(lambda: caplog.messages)
    assert not sent.pieces
