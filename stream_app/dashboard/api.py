"""What the page asks for under /api. Each answer is worked out in a thread, away from the loop."""

import asyncio
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct
from msgspec.structs import asdict

from stream_app.dashboard.board import MAX_STATIONS
from stream_app.dashboard.downloads import csv_blocks, for_listening
from stream_app.dashboard.handlers import attachment, handler, parse
from stream_app.dashboard.hub import Hub
from stream_app.dashboard.pictures import picture
from stream_app.errors import StridulaError
from stream_app.history import listening, search
from stream_app.history.clips import POST_ROLL_S, PRE_ROLL_S, clip_file, fetch_clip
from stream_app.history.joining import join
from stream_app.history.precision import precisions
from stream_app.history.search import Filter, Instant, Number, Order
from stream_app.history.sounds import known_labels, now_ms, unpack
from stream_app.model.inputs import Chunk, Position, Samples, extent
from stream_app.recordings.label_tables import tidy_label

COUNT_UP_TO = 100_000
MAX_ACTIVITY_DAYS = 32
CLIP_COLUMNS = 900
LIVE_S = 20
LIVE_COLUMNS_PER_S = 40
GONE = "The samples of this sound are gone. It can be reviewed, but not used for training."
NO_SAMPLES = "There is no clip of this sound here. A station may keep its sound to itself."
BOX = ("start_s", "end_s", "low_hz", "high_hz")


class Nothing(Struct):
    pass


class Listing(Filter, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=500)] = 50
    after_ms: Instant | None = None
    after_id: Number = 0
    order: Order | None = None  # newest first


class Since(Filter, frozen=True, kw_only=True):
    last: Number


class Threshold(Struct):
    least: float | None = None


class OfSound(Struct):
    number: Number


class Playing(OfSound):
    slow: Literal[1, 2, 4, 10] = 1


class Review(OfSound):
    label: Annotated[str, Meta(max_length=200)] | None
    uid: str | None = None


class Watching(Struct):
    """The rest is the cursor from the previous answer, so the server remembers no viewer."""

    station: str
    partition: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    offset: Number = 0
    count: Number = 0


class Api:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._history, self._board = hub, hub.history, hub.board
        self._read = hub.history.database.reading
        # Requests that may wait for samples have their own threads, so others answer in an outage.
        self._fetching = ThreadPoolExecutor(4)
        self._reviewing = ThreadPoolExecutor(1)  # one, so that reviews are stored in order
        self._clip = lru_cache(maxsize=2)(self._load_clip)

    def close(self) -> None:
        self._reviewing.shutdown()
        self._fetching.shutdown(cancel_futures=True)

    def routes(self) -> list[web.RouteDef]:
        def for_clip(asked: OfSound) -> Executor | None:
            return None if self._history.clips.has(asked.number) else self._fetching

        return [
            web.get("/api/status", handler(self.status, Nothing)),
            web.get("/api/stations", handler(self.stations, Nothing)),
            web.get("/api/station-names", handler(self.station_names, Nothing)),
            web.get("/api/live", handler(self.live, Watching, lambda _: self._fetching)),
            web.get("/api/latest", handler(self.latest, Filter)),
            web.get("/api/activity", handler(self.activity, Filter)),
            web.get("/api/detections.csv", self.export),
            web.get("/api/sounds", handler(self.sounds, Listing)),
            web.get("/api/arrivals", handler(self.arrivals, Since)),
            web.get("/api/precision", handler(self.precision, Threshold)),
            web.get("/api/sounds/{number}", handler(self.sound, OfSound)),
            web.get("/api/sounds/{number}/picture", handler(self.picture, OfSound, for_clip)),
            web.get("/api/sounds/{number}/audio", handler(self.audio, Playing, for_clip)),
            web.get("/api/sounds/{number}/clip", handler(self.clip, OfSound, for_clip)),
            web.post(
                "/api/sounds/{number}/review",
                handler(self.review, Review, lambda _: self._reviewing),
            ),
        ]

    def status(self, _: Nothing) -> object:
        alive = sum(status.state != "silent" for status in self._board.statuses())
        with self._read() as db:
            labels = known_labels(db)
        return {
            "problem": self._hub.problem,
            "alive": alive,
            "labels": labels,
            "of_files": self._hub.of_files,
        }

    def stations(self, _: Nothing) -> object:
        return {"now": now_ms(), "stations": self._board.statuses()}

    def station_names(self, _: Nothing) -> object:
        return sorted((name for name, _ in self._history.stations(MAX_STATIONS)), key=str.casefold)

    def live(self, asked: Watching) -> object:
        status, moments, count = self._board.since(asked.station, asked.count)
        answer: dict[str, object] = {"now": now_ms(), "station": status, "results": moments}
        if status is None:
            return answer
        after = None if asked.partition is None else Position(asked.partition, asked.offset)
        try:
            messages, place = self._hub.samples.latest(asked.station, LIVE_S, after)
        except StridulaError as error:
            return answer | {"problem": str(error), "cursor": asdict(asked) | {"count": count}}
        if messages:
            end_s = extent(messages[-1])[1]
            if samples := join(messages, end_s - LIVE_S, end_s):
                columns = round((end_s - extent(samples)[0]) * LIVE_COLUMNS_PER_S)
                answer["picture"] = picture(samples, max(columns, 1))
        return answer | {"cursor": place._asdict() | {"count": count}}

    def latest(self, which: Filter) -> object:
        """The time to open the activity on. A clock that runs far ahead is passed over."""
        with self._read() as db:
            return {"latest_ms": listening.last_listened_ms(db, which.station, now_ms())}

    def activity(self, which: Filter) -> object:
        if not 0 < which.until - which.since <= MAX_ACTIVITY_DAYS * 86_400_000:
            raise web.HTTPBadRequest(text=f"Ask for up to {MAX_ACTIVITY_DAYS} days at a time.")
        with self._read() as db:
            listened_s = listening.seconds_by_quarter(db, which)
            counts = search.count_by_quarter(db, which)
        return {"now": now_ms(), "counts": counts, "listened_s": listened_s}

    def sounds(self, asked: Listing) -> object:
        with self._read() as db:
            db.execute("BEGIN")  # so that `last` is of the same moment as the rows
            if asked.order is not None and self._hub.of_files:
                sounds = search.in_order(db, asked, asked.order, asked.limit, asked.after_id)
            else:
                after = None if asked.after_ms is None else (asked.after_ms, asked.after_id)
                sounds = search.newest_first(db, asked, asked.limit, after)
            count = search.count(db, asked, COUNT_UP_TO + 1)
            return {
                "sounds": sounds,
                "count": min(count, COUNT_UP_TO),
                "more_than_count": count > COUNT_UP_TO,
                "last": db.execute("SELECT coalesce(max(id), 0) FROM sounds").fetchone()[0],
            }

    def arrivals(self, asked: Since) -> object:
        with self._read() as db:
            return search.count_newer(db, asked, asked.last)

    def precision(self, asked: Threshold) -> object:
        with self._read() as db:
            return precisions(db, asked.least)

    def sound(self, asked: OfSound) -> object:
        """All that the model said, and the other detections that may be seen in its clip."""
        sound, found = self._history.sound(asked.number)
        with self._read() as db:
            near = [(other, unpack(sent)) for other, sent in search.beside(db, sound)]
        boxes = [
            {"label": other.label} | {name: getattr(its, name) for name in BOX}
            for other, its in near
            if (its.run, its.channel) == (found.run, found.channel)
            if its.start_s < found.end_s + POST_ROLL_S and its.end_s > found.start_s - PRE_ROLL_S
        ]
        return asdict(found) | {"sound": sound, "others": boxes}

    def picture(self, asked: OfSound) -> object:
        return picture(self._clip(asked.number), CLIP_COLUMNS)

    def audio(self, asked: Playing) -> object:
        if not isinstance(clip := self._clip(asked.number), Chunk):
            raise web.HTTPNotFound(text="This station sends readings, not sound.")
        return web.Response(body=for_listening(clip, asked.slow), content_type="audio/wav")

    def clip(self, asked: OfSound) -> object:
        suffix, content = clip_file(self._clip(asked.number))
        return web.Response(body=content, headers=attachment(f"sound-{asked.number}{suffix}"))

    def review(self, asked: Review) -> object:
        label = asked.label and tidy_label(asked.label)
        if label == "":
            raise web.HTTPBadRequest(text="A label needs some text.")
        sound = self._history.review(asked.number, label, asked.uid)
        with self._read() as db:
            return {"sound": sound, "labels": known_labels(db)}

    async def export(self, request: web.Request) -> web.StreamResponse:
        blocks = csv_blocks(self._history.database, parse(request.query, Filter))
        response = web.StreamResponse(headers=attachment("detections.csv"))
        response.content_type, response.charset = "text/csv", "utf-8"
        await response.prepare(request)
        while block := await asyncio.to_thread(next, blocks, b""):
            await response.write(block)
        return response

    def _load_clip(self, number: int) -> Samples:
        detection = self._history.sound(number)[1]
        clip = self._history.clips.load(number) or fetch_clip(self._hub.samples, detection)
        if clip is None:
            raise web.HTTPGone(text=GONE if detection.chunks or detection.path else NO_SAMPLES)
        return clip
