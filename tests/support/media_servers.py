"""Small HTTP and RTSP servers on loopback that misbehave on request."""

import base64
import io
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from itertools import batched

import av
import soundfile

RATE = 16_000


@contextmanager
def serving(handle, tls=None):
    """Yield `HOST:PORT`. `handle(peer, number)` serves the connection with that number, from 0."""
    peers, closing = [], threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError, EOFError):
                connection = self.request
                if tls:
                    connection = tls.wrap_socket(connection, server_side=True)
                with connection, connection.makefile("rb") as reader:
                    peers.append(peer := Peer(connection, reader, closing))
                    handle(peer, peers.index(peer))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            closing.set()
            server.shutdown()


class Peer:
    def __init__(self, connection, reader, closing):
        self.write = connection.sendall
        self.read, self.readline = reader.read, reader.readline
        self.closing = closing
        self._reader = reader

    def request(self):
        """The method and the headers of the next request."""
        first = self._reader.readline()
        if not first:
            raise EOFError
        self.path = first.split()[1].decode()
        lines = (line.decode().partition(":") for line in iter(self._line, b""))
        return first.split()[0].decode(), {name.lower(): text.strip() for name, _, text in lines}

    def _line(self):
        return self._reader.readline().strip()

    def answer_http(self, body, *headers, status="200 OK"):
        self.request()
        self.write("\r\n".join([f"HTTP/1.0 {status}", *headers, "", ""]).encode() + body)

    def begin_rtsp(self, login):
        """Lead a client with the right `user:password` up to PLAY, as a camera would."""
        description = (
            "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
            f"m=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/{RATE}/1\r\na=control:audio\r\n"
        )
        while True:
            method, headers = self.request()
            status, body = "200 OK", description if method == "DESCRIBE" else ""
            extra = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1"
            if headers.get("authorization") != f"Basic {base64.b64encode(login).decode()}":
                status, body, extra = "401 Unauthorized", "", 'WWW-Authenticate: Basic realm="c"'
            self.write(
                f"RTSP/1.0 {status}\r\nCSeq: {headers['cseq']}\r\n{extra}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if method == "PLAY":
                return

    def write_rtp(self, samples, offset=0):
        """Packets of 20 ms, numbered as if the stream had begun `offset` frames earlier."""
        size = RATE // 50
        for at in range(0, len(samples), size):
            packet = struct.pack(">BBHII", 0x80, 96, (offset + at) // size, offset + at, 1)
            packet += samples[at : at + size].astype(">i2").tobytes()
            self.write(b"$\0" + struct.pack(">H", len(packet)) + packet)


def wav_bytes(samples, subtype="PCM_16", container="WAV", rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=container)
    return file.getvalue()


def endless_wav(samples, size=0xFFFFFFFF, rate=RATE):
    """As written by a program that does not know how long it will record."""
    whole = wav_bytes(samples, rate=rate)
    return b"RIFF" + struct.pack("<I", size) + whole[8:40] + struct.pack("<I", size) + whole[44:]


def encoded(samples, container, codec):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="s16", layout="mono")
        frame.rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def hls_segments(samples):
    """MPEG-TS files of 16 AAC packets each, on one time line."""
    with av.open(io.BytesIO(encoded(samples, "mpegts", "aac"))) as whole:
        segments = []
        for packets in batched(
            [packet for packet in whole.demux() if packet.size], 16, strict=False
        ):
            with av.open(file := io.BytesIO(), "w", format="mpegts") as output:
                stream = output.add_stream_from_template(whole.streams.audio[0])
                for packet in packets:
                    packet.stream = stream
                    output.mux(packet)
            segments.append(file.getvalue())
    return segments
