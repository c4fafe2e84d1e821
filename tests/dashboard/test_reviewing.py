"""No review is lost or put on another sound: by keyboard and by touch, in Chromium."""

import re
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stream_app.dashboard.server import serve_page
from stream_app.dashboard.watching import watch_kafka
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.model.inputs import Chunk
from stream_app.recordings.manifests import read_manifest
from tests.support.broker import Broker
from tests.support.field import CLASSES, RATE, Client, Field, detection, hiss, pcm, wait_for

BEGAN = datetime(2019, 6, 1, 21, 0, tzinfo=UTC)  # 22:00 in London
FIELD, MOLE = CLASSES[:2]
COUNT = 60


class OutOfReach:
    """A source of samples that keeps every request waiting, like a broker that has gone."""

    def __init__(self):
        self.over = threading.Event()

    def around(self, *_):
        self.over.wait()
        raise StridulaError("no answer")


class Site(ExitStack):
    """Sixty sounds a minute apart, without clips. The first row is the last, number 60."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.start(0)
        labels = [MOLE, FIELD] * (COUNT // 2)
        self.hub.add_detections(
            detection("pond", 60 * at, 60 * at + 2, label, BEGAN) for at, label in enumerate(labels)
        )

    def start(self, port):
        source = OutOfReach()
        self.hub = self.enter_context(serve_page(self.folder, source, port=port))
        self.callback(source.over.set)
        self.port = urlsplit(self.hub.address).port

    def open(self, page, place=""):
        page.goto(f"{self.hub.address}#detections{place}")
        expect(page.locator(".list .row").first).to_be_attached()

    def reviews(self, page):
        """What is stored, once the page has nothing left to send."""
        page.wait_for_function("() => !JSON.parse(sessionStorage.reviews ?? '{}').outbox?.length")
        sounds = Client(self.hub.address).sounds(0, show="reviewed")
        return {sound["id"]: sound["label"] for sound in sounds}


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as opened:
        yield opened


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def choose(page, menu, option, total):
    page.get_by_role("combobox", name=menu).select_option(option)
    expect(page.locator(".list header .muted")).to_have_text(total)


def test_reviews_are_stored_while_kafka_is_down_and_get_their_clips_later(
    kafka_tools, page, tmp_path
):
    broker = Broker(tmp_path / "kafka")
    with ExitStack() as stack:
        with broker:
            field = Field(Connection(broker.address))
            found = [field.sing(f"s{at}", hiss(2), 1, 2, began=BEGAN) for at in range(21)]
        hub = stack.enter_context(watch_kafka(field.connection, tmp_path))
        hub.add_detections(found)
        page.goto(f"{hub.address}#detections")
        expect(page.locator(".list .row")).to_have_count(21)
        press(page, "cb" * 10)
        page.reload()
        reviews = Client(hub.address).sounds(20, show="reviewed")
        assert [sound["label"] for sound in reviews] == [FIELD, "background"] * 10
        expect(page.get_by_role("alert")).to_contain_text("no answer from Kafka")
        assert not (tmp_path / "clips").exists()
        manifest = tmp_path / "reviews" / "manifest.csv"
        with broker:
            wait_for(lambda: manifest.exists() and len(read_manifest(manifest)) == 20)
            expect(page.locator(".detail .over")).to_be_hidden()  # the open clip comes by itself
            Field(field.connection).publish([detection()])
            expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
            expect(page.get_by_role("alert")).to_be_hidden()


def test_a_later_review_is_not_overwritten_by_an_earlier(page, site):
    site.open(page)
    held = []
    page.route("**/review*", lambda route: held.append(route), times=1)
    press(page, "c")
    choose(page, "Class", FIELD, "30 detections")
    press(page, "b")
    expect(page.locator(".list .tag")).to_have_text(["Saving…"])
    held[0].continue_()
    assert site.reviews(page) == {60: "background"}
    expect(page.locator(".list .tag")).to_have_text(["Background"])


def test_reviews_wait_for_a_server_that_is_stopped(page, site):
    site.open(page)
    site.close()
    press(page, "ccb")
    expect(page.get_by_role("alert")).to_contain_text("3 reviews are not saved yet")
    expect(page.locator(".list .tag")).to_have_text(["Saving…"] * 3)
    site.start(site.port)
    assert site.reviews(page) == {60: FIELD, 59: MOLE, 58: "background"}
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_review_does_not_fall_on_another_historys_sound(page, site, tmp_path):
    site.open(page)
    site.close()
    press(page, "b")
    site.folder = tmp_path / "other"
    with serve_page(site.folder, OutOfReach()) as other:
        other.add_detections(detection() for _ in range(COUNT))
    site.start(site.port)
    assert site.reviews(page) == {}
    expect(page.get_by_role("alert")).to_contain_text("was refused")


def test_keys_review_after_a_menu_is_closed_and_only_filter_within_it(page, site):
    site.open(page)
    menu = page.get_by_role("combobox", name="Class")
    menu.click()
    press(page, ["Escape", "c", "c"])
    assert site.reviews(page) == {60: FIELD, 59: MOLE}
    expect(menu).to_have_value("")
    menu.click()
    press(page, [*"Mole", "Enter"])
    expect(menu).to_have_value(MOLE)
    menu.focus()
    page.keyboard.type("Field cricket")
    expect(menu).to_have_value(FIELD)
    assert site.reviews(page) == {60: FIELD, 59: MOLE}


def test_a_typed_time_filters_the_list_and_the_export_at_once(page, site):
    site.open(page)
    page.get_by_label("From date").press_sequentially("06062019", delay=20)
    expect(page.get_by_text("Nothing here")).to_be_visible()
    page.get_by_label("From date").fill("2019-06-01")
    page.get_by_label("Until date").fill("2019-06-01")  # the whole day
    expect(page.locator(".list header .muted")).to_have_text("60 detections")
    page.get_by_label("From time").fill("22:29")
    page.locator(".list .row").nth(3).click(delay=100)
    press(page, "b")
    assert site.reviews(page) == {57: "background"}
    page.get_by_label("From time").fill("22:40")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 19


def test_junk_in_the_address_is_passed_over(page, site):
    site.open(page, "?from=junk&show=junk&least=junk&sound=999")
    expect(page.locator(".list header .muted")).to_have_text("60 detections")
    expect(page.get_by_text("From: not used until it has a date")).to_be_visible()
    expect(page.get_by_text("is not in this history")).to_be_visible()


def test_undo_outlasts_a_filter_new_sounds_and_another_page(page, site):
    site.open(page)
    press(page, "cccb")
    choose(page, "Class", FIELD, "30 detections")
    press(page, "u")
    assert site.reviews(page) == {60: FIELD, 59: MOLE, 58: FIELD}
    site.hub.add_detections([detection("pond", 9000, 9002, FIELD, BEGAN)])
    page.get_by_role("button", name="Show 1 new").click()
    page.get_by_role("link", name="Activity").click()
    page.get_by_role("link", name="Detections").click()
    expect(page.locator(".detail")).to_be_visible()
    press(page, "u")
    assert site.reviews(page) == {60: FIELD, 59: MOLE}


def test_older_sounds_that_move_up_are_not_new(page, site):
    site.open(page, "?show=unreviewed")
    press(page, "ccc")
    site.reviews(page)
    for _ in range(2):
        with page.expect_response("**/arrivals*") as answer:
            pass
    assert answer.value.json() == 0
    expect(page.get_by_role("button", name="new")).to_be_hidden()


def test_confirm_keeps_a_new_label_and_a_mistyped_one_goes(page, site):
    site.open(page)
    options = page.get_by_role("combobox", name="Class").locator("option")
    press(page, ["r", *"Forg", "Enter", "k", "c"])
    assert site.reviews(page) == {60: "Forg"}
    expect(options).to_have_text(["All classes", FIELD, "Forg", MOLE])
    press(page, ["k", "r", *"Frog", "Enter", "x"])
    assert site.reviews(page) == {60: "Frog", 59: f"-{MOLE}"}
    expect(options).to_have_text(["All classes", FIELD, "Frog", MOLE])
    expect(page.locator(".list .tag")).to_have_text(["Relabelled", "Rejected"])


def test_space_presses_a_button_that_was_tabbed_to_but_not_one_that_was_clicked(page, site):
    site.open(page)
    page.get_by_role("button", name="Confirm").click()
    press(page, " ")
    assert site.reviews(page) == {60: FIELD}
    page.get_by_role("button", name="Background").focus()
    press(page, " ")
    assert site.reviews(page) == {60: FIELD, 59: "background"}


def test_a_stored_clip_does_not_wait_behind_missing_ones(page, site):
    site.hub.history.clips.save(50, Chunk(stream="pond", samples=pcm(hiss(4)), rate=RATE, offset=0))
    site.open(page)
    for _ in range(10):
        with page.expect_request("**/picture*"):
            press(page, "j")
    expect(page.locator(".detail .over")).to_be_hidden()


def test_on_a_phone_a_double_tap_is_one_review_and_back_leads_to_the_list(phone, site):
    site.hub.report("broker", "Kafka is away.")
    site.open(phone)
    assert phone.locator(".when").first.evaluate("e => e.scrollWidth <= e.clientWidth")
    phone.locator(".list .row").nth(1).tap()
    expect(phone).to_have_url(re.compile(r"sound=59$"))
    box = phone.get_by_role("button", name="Confirm").bounding_box()
    screen, now = phone.context.new_cdp_session(phone), time.time()
    finger = [{"x": box["x"] + 20, "y": box["y"] + 20}]
    for step, (kind, points) in enumerate([("touchStart", finger), ("touchEnd", [])] * 2):
        touch = {"type": kind, "touchPoints": points, "timestamp": now + 0.08 * step}
        screen.send("Input.dispatchTouchEvent", touch)  # stamped, since the machine may be slow
    expect(phone.locator(".list .tag").first).to_have_text("Confirmed")
    assert site.reviews(phone) == {59: MOLE}
    expect(phone).to_have_url(re.compile(r"sound=58$"))
    phone.get_by_role("button", name="Relabel").tap()
    assert phone.get_by_label("New label").bounding_box()["width"] > 300
    phone.get_by_role("alert").click(trial=True)  # nothing covers the banner
    phone.go_back()
    expect(phone.locator(".list")).to_be_visible()
    phone.get_by_role("button", name="Filters").tap()
    assert phone.get_by_label("From date").bounding_box()["width"] > 160
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
