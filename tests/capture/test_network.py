import ssl
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import trustme

from stream_app.capture import live, network
from stream_app.capture.network import send_url
from tests.support.media_servers import RATE, encoded, endless_wav, hls_segments, serving, wav_bytes
from tests.support.sending import joined, make_feed, noise, running, until

SOUND = noise(6 * RATE)
pytestmark = pytest.mark.filterwarnings("error::av.error.UnusedOptionWarning")


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """Makes a server's TLS context."""

    def context_for(name="127.0.0.1", trusted=True):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        return context

    return context_for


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
        running(send_url, make_feed(f"http://{address}/live.wav", live=True)) as sent,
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
def test_certificates_are_verified(name, trusted, accepted, secure, caplog):
    with (
        serving(answer_with_file, secure(name, trusted)) as address,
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


@pytest.mark.parametrize("trusted", [True, False])
def test_rtsps_verifies_the_certificate(trusted, secure, caplog):
    def camera(peer, _number):
        peer.begin_rtsp(b"a:b")
        peer.write_rtp(SOUND)

    with (
        serving(camera, secure(trusted=trusted)) as address,
        running(send_url, make_feed(f"rtsps://a:b@{address}/yard")) as sent,
    ):
        until(lambda: caplog.messages)
    assert bool(sent.pieces) == trusted
    assert ("certificate" in caplog.messages[0]) != trusted


def test_a_plain_url_may_redirect_to_a_secure_one(secure):
    def redirect(peer, _number):
        peer.answer_http(b"", f"Location: https://{target}/a.wav", status="302 Found")

    with serving(answer_with_file, secure()) as target, serving(redirect) as address:
        send_url(feed := make_feed(f"http://{address}/a.wav"))
    np.testing.assert_array_equal(joined(feed.sink.pieces), SOUND)


@pytest.mark.parametrize("is_chunked", [True, False])
def test_a_file_of_unstated_length_is_sent_once_and_undated(is_chunked, monkeypatch):
    monkeypatch.setattr(network, "WARM_UP_S", 60)  # however slow this machine is
    body, headers = wav_bytes(SOUND), []
    if is_chunked:
        body, headers = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body), ["Transfer-Encoding: chunked"]
    with serving(lambda peer, _: peer.answer_http(body, *headers)) as address:
        send_url(feed := make_feed(f"http://{address}/clip"))
    (run,) = feed.sink.runs
    np.testing.assert_array_equal(joined(run), SOUND)
    assert run[0].time is None


def test_a_download_that_broke_off_goes_on_where_it_was():
    def answer(peer, number):
        peer.answer_http(endless_wav(SOUND if number else SOUND[: 2**15]))

    with serving(answer) as address:
        send_url(feed := make_feed(f"http://{address}/clip"))
    np.testing.assert_array_equal(np.concatenate([*map(joined, feed.sink.runs)]), SOUND)


@pytest.mark.parametrize("loudness", [0, 1])
def test_a_live_stream_that_is_muted_or_opens_with_a_jingle_is_not_a_file(loudness, caplog):
    def answer(peer, number):
        peer.answer_http(endless_wav(loudness * np.r_[SOUND, noise(RATE, seed=number + 1)]))

    with serving(answer) as address, running(send_url, make_feed(f"http://{address}/radio")):
        until(lambda: len(caplog.messages) >= 3)


class Broadcast:
    """HLS, whose playlist has the last three of the `ready` segments of about a second."""

    def __init__(self, ready, is_over=False):
        self.ready, self.is_over, self.segments = ready, is_over, hls_segments(noise(9 * RATE))

    def __call__(self, peer, _number):
        peer.request()
        if peer.path.endswith(".m3u8"):
            numbers = range(self.ready - 3, self.ready)
            lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{numbers[0]}"]
            lines += [f"#EXTINF:1,\n{n}.ts" for n in numbers] + ["#EXT-X-ENDLIST"] * self.is_over
            body = "\n".join(lines).encode()
        else:
            body = self.segments[int(peer.path[1])]
        head = f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        peer.write(head.encode() + body)


SEGMENT_S = 16 * 1024 / RATE


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_live_hls_is_dated_and_reopened_and_repeats_nothing(scheme, secure, caplog):
    broadcast = Broadcast(ready=3)
    with serving(broadcast, secure() if scheme == "https" else None) as address:
        feed = make_feed(f"{scheme}://{address}/live.m3u8", watchdog=1)
        with running(send_url, feed) as sent:
            until(lambda: len(caplog.messages) >= 2)
            broadcast.ready = 4
            until(lambda: feed.seconds > 3.5 * SEGMENT_S)
            broadcast.is_over = True
            until(lambda: "has ended" in caplog.text)
    assert feed.seconds == pytest.approx(4 * SEGMENT_S, abs=0.15)
    assert all(chunk.time for chunk in sent.pieces)


def test_finished_hls_is_a_recording(secure):
    with serving(Broadcast(ready=3, is_over=True), secure()) as address:
        send_url(feed := make_feed(f"https://{address}/show.m3u8"))
    (run,) = feed.sink.runs
    assert (len(joined(run)) / RATE, run[0].time) == (3 * SEGMENT_S, None)


def test_hls_verifies_the_certificate(secure, caplog):
    with (
        serving(Broadcast(ready=3), secure(trusted=False)) as address,
        running(send_url, make_feed(f"https://{address}/live.m3u8")) as sent,
    ):
        until(lambda: "certificate" in caplog.text)
    assert not sent.pieces
