"""The page in Chromium, with made-up results in Apache Kafka."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from stream_app.dashboard.server import serve_page
from stream_app.dashboard.watching import watch_kafka
from stream_app.recordings.manifests import read_manifest
from tests.support.field import (
    Client,
    chunks_of,
    detection,
    fault,
    hiss,
    result,
    wait_for,
    with_tone,
)

BEGAN = datetime(2019, 6, 1, 21, 0, tzinfo=UTC)

# The first and last column of a canvas with a bright or a green pixel, as shares of its width.
COLUMNS = """(canvas, test) => {
  const copy = new OffscreenCanvas(canvas.width || 1, canvas.height || 1).getContext("2d");
  if (canvas.width) copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, copy.canvas.width, copy.canvas.height);
  const isWanted = { bright: (r, g) => r > 245 && g > 220, green: (r, g) => g > r + 60 }[test];
  let [first, last] = [Infinity, -1];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] < 255 || !isWanted(data[at], data[at + 1])) continue;
    const x = (at / 4) % canvas.width;
    [first, last] = [Math.min(first, x), Math.max(last, x)];
  }
  return last < 0 ? null : [first / canvas.width, last / canvas.width];
}"""
ROWS_OF_BOX = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const rows = [];
  for (let at = 0; at < data.length; at += 4) {
    const share = at / 4 / canvas.width / canvas.height;
    if (data[at] === 0x2f && data[at + 1] === 0xe3) rows.push(share);
  }
  return [rows[0], rows.at(-1)];
}"""


def test_an_empty_page_says_what_to_do_and_fills_by_itself(page, client, field):
    page.goto(client.address)
    expect(page.get_by_text("Waiting for the first station")).to_be_visible()
    page.get_by_role("link", name="Activity").click()
    expect(page.get_by_text("No activity yet")).to_be_visible()
    page.get_by_role("link", name="Detections").click()
    expect(page.get_by_text("Nothing here")).to_be_visible()
    field.publish([detection()])
    expect(page.locator(".list .row")).to_contain_text(["Field cricket"])
    expect(page.get_by_text("A station may keep its sound to itself")).to_be_visible()
    votes = page.locator(".why tbody tr")
    expect(votes).to_have_text([re.compile(r"spectrum\s+80%\s*$"), re.compile(r"rhythm\s+0%\s*$")])
    field.publish([detection(label="Mole cricket")])
    page.get_by_role("button", name="Show 1 new").click()
    expect(page.locator(".list .row")).to_have_count(2)


def test_500_stations_can_be_searched_and_the_troubled_picked_out(
    page, hub, client, field, monkeypatch
):
    monkeypatch.setattr("stream_app.dashboard.board.SILENT_AFTER_S", 600)
    now = datetime.now(UTC)
    field.publish([result(f"station-{number}") for number in range(497)])
    field.publish(
        [result("pond", label="Mole cricket"), result("late", began=now - timedelta(hours=22))]
    )
    hub.board.remember([("lost", round(now.timestamp() - 3 * 3600) * 1000)])
    page.goto(client.address)
    cards = page.locator(".station")
    expect(cards).to_have_count(500)
    page.get_by_role("button", name="Behind").click()
    expect(cards).to_have_text([re.compile("late.*22 h behind", re.S)])
    page.get_by_role("button", name="Silent").click()
    expect(cards).to_have_text([re.compile("lost.*Last result 3 h ago", re.S)])
    page.get_by_role("button", name="Stations").click()
    page.get_by_role("searchbox").fill("mole")
    expect(cards).to_have_text([re.compile("pond.*Mole cricket.*90%", re.S)])


def test_a_station_without_results_or_without_sound_is_shown(page, client, field):
    field.publish([fault("pump", "Its clock has stopped.")])
    both = {"Field cricket": 0.9, "Mole cricket": 0.7}
    field.publish(
        [result("hut", label="Field cricket", present=both, memberships=both), detection("hut")]
    )
    page.goto(client.address)
    expect(page.locator(".station")).to_have_text(
        [
            re.compile("hut.*Live.*Field cricket.*90%.*Mole cricket.*70%", re.S),
            re.compile("pump.*No results.*Its clock has stopped.*No result yet", re.S),
        ]
    )
    page.locator(".station").first.click()
    expect(page.locator(".membership .class")).to_have_text(list(both))
    expect(page.get_by_text("may send only its results")).to_be_visible()


def test_the_page_shows_what_decided_and_where(page, tmp_path):
    samples = chunks_of("pond", hiss(8))
    source = SimpleNamespace(around=lambda *_: samples)
    decided = {"weights": {"spectrum": 0.04, "rhythm": 0.96}, "threshold": 0.55}
    alarm = {"departure": 2.4, "departing": ("ax",), "missing": ("az",), "profile": {}}
    with serve_page(tmp_path, source) as hub:
        hub.add_detections(
            [
                detection("pond", 2, 4, low_hz=2000, high_hz=4000, began=BEGAN, **decided),
                detection("pond", 3, 5, "Mole cricket", BEGAN, low_hz=5000, high_hz=6000),
                detection("pump", label="unknown", began=BEGAN, **alarm),
            ]
        )
        page.goto(f"{hub.address}#detections?sound=1")
        rows = [re.compile(r"rhythm\s+96%\s+0%\s+60%"), re.compile(r"spectrum\s+4%\s+80%\s+70%")]
        expect(page.locator(".why tbody tr")).to_have_text(rows)
        expect(page.locator(".why")).to_contain_text("threshold 55%")
        expect(page.locator(".detail .title")).to_contain_text("2 to 4 kHz")
        expect(page.locator(".detail .over")).to_be_hidden()
        assert page.locator(".clip").evaluate(ROWS_OF_BOX) == pytest.approx([0.5, 0.75], abs=0.02)
        assert [box["label"] for box in Client(hub.address).get("sounds/1")["others"]] == [
            "Mole cricket"
        ]
        page.get_by_role("combobox", name="Class").select_option("Alarm")
        expect(page.locator(".why")).to_contain_text(
            re.compile("2.4 from normal.*in ax.*without az", re.S)
        )
        assert ",2000.0,4000.0," in Client(hub.address).fetch("detections.csv").decode()


def test_samples_and_memberships_share_a_time_axis(page, client, field):
    field.send(chunks_of("pond", with_tone(hiss(30), 20, 24, 3000)))
    heard = [
        result("pond", at / 2, "Field cricket" if 40 <= at <= 46 else "unknown") for at in range(59)
    ]
    field.publish(heard)
    wait_for(lambda: client.get("status")["labels"])
    page.goto(f"{client.address}#station?name=pond")
    lane = page.locator(".membership", has_text="Field cricket").locator("canvas")
    song = wait_for(lambda: page.locator(".samples").evaluate(COLUMNS, "bright"))
    membership = wait_for(lambda: lane.evaluate(COLUMNS, "green"))
    assert song == pytest.approx([0.52, 0.71], abs=0.02)  # 10 to 14 s of 20, beside the scale
    assert membership == pytest.approx(song, abs=0.02)


def test_sounds_are_reviewed_from_the_keyboard(page, client, field, tmp_path):
    for number, station in enumerate("dcba"):
        field.sing(station, hiss(4), 1, 3, began=BEGAN + timedelta(minutes=number))
    client.sounds(4)
    page.goto(f"{client.address}#detections")
    expect(page.locator(".list .row")).to_have_count(4)
    for key in ("c", "b", "r", *"Jub", "Enter", "b"):  # letters typed as a label are no commands
        page.keyboard.press(key)
    tags = page.locator(".list .tag")
    expect(tags).to_have_text(["Confirmed", "Background", "Relabelled", "Background"])
    page.keyboard.press("u")
    expect(tags).to_have_count(3)
    for key in "kkc":  # changes the second, and moves on to the third
        page.keyboard.press(key)
    expect(tags).to_have_text(["Confirmed", "Confirmed", "Relabelled"])
    page.keyboard.press("u")
    expect(tags).to_have_text(["Confirmed", "Background", "Relabelled"])
    manifest, labels = (
        tmp_path / "data/reviews/manifest.csv",
        ["Field cricket", "background", "Jub"],
    )
    wait_for(
        lambda: manifest.exists() and [e.span.label for e in read_manifest(manifest)] == labels
    )
    page.get_by_label("Show").select_option("Not yet reviewed")
    expect(page.locator(".list .where")).to_have_text(["d"])


def test_ultrasound_plays_slowed_down(page, client, field):
    rate = 250_000
    field.sing("roost", with_tone(hiss(2, rate), 1, 1.5, 45_000, rate), 1, 1.5, rate)
    page.goto(f"{client.address}#detections")
    expect(page.get_by_label("Speed")).to_have_value("10")
    page.get_by_role("button", name="Play").click()
    wait_for(lambda: page.locator("audio").evaluate("audio => audio.currentTime > 0"))
    assert page.locator("audio").evaluate("audio => audio.duration") == pytest.approx(20)


def test_activity_is_in_local_hours_and_leads_to_its_detections(page, client, field):
    hour = [result(start_s=at, seconds=60, began=BEGAN) for at in range(-3600, 1800, 60)]
    field.publish(hour + [detection(start_s=at, end_s=at + 1, began=BEGAN) for at in (5, 9, -9000)])
    client.sounds(3)
    wait_for(lambda: client.get("latest")["latest_ms"] == (BEGAN.timestamp() + 1800) * 1000)
    page.goto(f"{client.address}#activity")
    cells = page.locator(".heat tbody tr").first.locator("td")  # 21:00 UTC is 22:00 in London
    expect(cells.nth(20)).to_have_attribute(
        "title", re.compile("1 Jun.*0 detections; not listening")
    )
    expect(cells.nth(21)).to_have_attribute(
        "title", re.compile("0 detections; listened for 60 min")
    )
    expect(cells.nth(22)).to_have_attribute(
        "title", re.compile("2 detections; listened for 30 min")
    )
    expect(page.locator(".heat .partial")).to_have_text(["2"])
    cells.nth(22).get_by_role("link").click()
    expect(page.locator(".list .when")).to_contain_text(["22:00:09", "22:00:05"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 3
    page.get_by_label("Until date").focus()
    for key in ("Tab", "Tab", "ArrowDown"):  # a year earlier
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing here")).to_be_visible()


def test_names_stay_text_and_fit_a_phone_and_nothing_is_asked_of_other_hosts(page, client, field):
    station, label = "<img src=x onerror=alert(1)>/?&#%" + "w" * 80, "<b>__proto__</b>" + "w" * 80
    field.sing(station, hiss(4), 1, 3, label=label)
    field.publish([result(station, label=label)])
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})

    def check(selector, text):
        expect(page.locator(selector).first).to_contain_text(text)
        assert page.locator("main img, .class b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(client.address)
    check(".station", station)
    page.locator(".station").click()
    check("h1", station)
    check(".recent .row", label)
    page.locator(".recent .row").click()
    check(".detail h2", label)
    check(".legend", label)
    page.get_by_role("button", name="Confirm").click()
    page.get_by_role("button", name="List").click()
    check(".list .row", "Confirmed")
    page.get_by_role("link", name="Activity").click()
    check(".activity h2", "1 detection")
    assert [url for url in asked if not url.startswith(client.address)] == []


def test_signing_in_and_being_told_when_the_server_is_gone(page, connection, field, tmp_path):
    token = "correct horse battery staple é"
    with watch_kafka(connection, tmp_path, token=token) as hub:
        page.goto(hub.address)
        for given in ("wrong", token):
            page.get_by_label("Access token").fill(given)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text("That is not the token")).to_be_visible(visible=given != token)
        expect(page.get_by_text("Waiting for the first station")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
