import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.errors import StridulaError
from stream_app.history import listening, search
from stream_app.history.data_folder import History
from stream_app.history.database import SCHEMA_VERSION
from stream_app.history.search import QUARTER_MS, Filter
from stream_app.history.sounds import known_labels
from stream_app.kafka.follower import Bookmark
from tests.support.field import CLASSES, detection, result

BEGAN = datetime(2026, 6, 1, 21, 0, tzinfo=UTC)
BEGAN_MS = 1_780_347_600_000


def add(history, detections, published_ms=0, bookmarks=None):
    history.add_detections([(found, published_ms) for found in detections], "detections", bookmarks)


def listed(history, **which):
    with history.database.reading() as db:
        return search.newest_first(db, Filter(**which), 10_000)


def test_a_repeat_is_stored_once_and_does_not_undo_a_review(history):
    found = detection(began=BEGAN)
    add(history, [found, found])
    history.review(1, "background")
    add(history, [found])
    assert listed(history) == []
    assert [sound.label for sound in listed(history, show="reviewed")] == ["background"]


@pytest.mark.parametrize("began", [BEGAN, None])
def test_what_a_new_model_reads_again_is_listed_once(history, began):
    add(history, [detection("pond", at, at + 4, began=began) for at in (0, 10, 20)])
    history.review(2, "Frog")
    again = [detection("pond", at, at + 4, began=began, model="new") for at in (10.5, 19.5)]
    fresh = [
        detection("pond", 23.5, 30, began=began, model="new"),
        detection("pond", 20, 24, CLASSES[1], began, model="new"),
        detection("pond", 20, 24, began=began, model="new", run="another"),
        detection("meadow", 20, 24, began=began, model="new"),
    ]
    add(history, again + fresh, published_ms=3_600_000)
    assert [found for _, found in history.detections_after(3, 99)] == fresh


def test_detections_and_the_bookmark_are_stored_together_or_not_at_all(history):
    add(history, [detection()], bookmarks={0: Bookmark(7, 1)})
    with pytest.raises(sqlite3.IntegrityError):
        add(history, [detection(), detection(stream=None)], bookmarks={0: Bookmark(9, 2)})
    assert len(listed(history)) == 1
    assert history.bookmarks("detections") == {0: Bookmark(7, 1)}


def test_a_sound_without_a_clock_is_placed_at_its_arrival(history):
    add(history, [detection(start_s=10, end_s=12.5)], published_ms=BEGAN_MS)
    (sound,) = listed(history)
    assert (sound.start_ms, sound.end_ms, sound.timed) == (BEGAN_MS, BEGAN_MS + 2500, 0)


def test_a_label_typed_in_another_case_is_the_same_class(history):
    add(history, [detection(label="Mole cricket"), detection(label="Tree cricket")])
    assert history.review(1, "TREE CRICKET").label == "Tree cricket"
    assert history.review(2, "Noise").kind == "background"
    with history.database.reading() as db:
        assert known_labels(db) == ["Mole cricket", "Tree cricket"]


def test_every_filter_pages_and_counts_as_a_plain_scan_does(history):
    rng = np.random.default_rng(1)
    starts = (rng.integers(0, 40, 300) * 225.0).tolist()  # many ties, some on a quarter's edge
    found = [
        detection(str(rng.choice(["a", "b'"])), at, at + 2, str(rng.choice(CLASSES)), BEGAN)
        for at in starts
    ]
    add(history, found)
    for number in range(1, 300, 7):
        history.review(number, [CLASSES[0], "background"][number % 2])
    everything = [history.sound(number)[0] for number in range(1, 301)]
    shows = {
        "detections": lambda sound: sound.label != "background",
        "unreviewed": lambda sound: not sound.reviewed,
        "reviewed": lambda sound: sound.reviewed,
    }
    since, until = BEGAN_MS + QUARTER_MS, BEGAN_MS + 8 * QUARTER_MS
    for show, station, label in [
        (s, t, c) for s in shows for t in (None, "b'") for c in (None, CLASSES[0])
    ]:
        which = Filter(show=show, station=station, label=label, since=since, until=until)
        expected = [
            sound
            for sound in sorted(everything, key=lambda sound: (-sound.start_ms, -sound.id))
            if shows[show](sound) and since <= sound.start_ms < until
            if station in (None, sound.station) and label in (None, sound.label)
        ]
        with history.database.reading() as db:
            paged, after = [], None
            while page := search.newest_first(db, which, 7, after):
                paged += page
                after = page[-1].start_ms, page[-1].id
            assert paged == expected != []
            assert [sound for sound, _ in search.oldest_first(db, which)] == expected[::-1]
            assert search.count(db, which, 10_000) == len(expected)
            quarters = [(sound.start_ms - since) // QUARTER_MS for sound in expected]
            assert search.count_by_quarter(db, which) == np.bincount(quarters, minlength=7).tolist()


def test_listening_time_is_the_same_in_any_order_and_with_repeats(history):
    seconds = {"a": [*range(600, 1000), *range(1500, 1510)], "b": range(-30, 60)}
    results = [result(name, at, began=BEGAN) for name, times in seconds.items() for at in times]
    shuffled = np.random.default_rng(2).permutation(2 * len(results)) % len(results)
    for part in np.array_split(shuffled, 9):
        history.add_results([(results[at], 5) for at in part])

    def listened(station):
        which = Filter(station=station, since=BEGAN_MS, until=BEGAN_MS + 3 * QUARTER_MS)
        with history.database.reading() as db:
            return listening.seconds_by_quarter(db, which)

    assert listened("a") == [300, 110, 0]
    assert listened(None) == [360, 110, 0]
    assert listened("absent") == [0, 0, 0]


def test_a_history_of_version_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as db:
        db.executescript(Path(__file__).with_name("history_v1.sql").read_text(encoding="utf-8"))
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "2.wav").write_bytes(b"a clip")
    with closing(History(tmp_path, 10**9)) as history:
        assert [(sound.id, sound.label, sound.reviewed) for sound in listed(history)] == [
            (2, "Grillon d’Italie", 1),
            (1, "Field cricket", 0),
        ]
        sound, found = history.sound(1)
        assert (sound.station, sound.start_ms, sound.confidence) == ("pond", BEGAN_MS + 3000, 0.9)
        assert found.profile["spectrum"] == {"Field cricket": 0.8, "Tree cricket": 0.2}
        assert history.bookmarks("stridula.detections") == {2: Bookmark(41, 12345)}
        assert history.stations(10) == [("pond", BEGAN_MS + 61_000)]
        with history.database.reading() as db:
            which = Filter(since=BEGAN_MS, until=BEGAN_MS + QUARTER_MS)
            assert listening.seconds_by_quarter(db, which) == [60]
        replayed = replace(found, id="another", model="new")
        add(history, [found, replayed, detection(began=BEGAN)])
        assert len(listed(history)) == 3
    assert (tmp_path / "reviews" / "manifest.csv").read_text(encoding="utf-8").splitlines() == [
        "path,label,start_s,end_s,group",
        "clips/2.wav,Grillon d’Italie,2.0,4.0,pond/2",
    ]


def test_a_newer_history_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "history.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = path.read_bytes()
    with pytest.raises(StridulaError, match=r"history\.sqlite was written by a newer Stridula"):
        History(tmp_path, 0)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "history.sqlite").write_text("field notes " * 100)
    with pytest.raises(StridulaError, match=r"history\.sqlite cannot be opened"):
        History(tmp_path, 0)
