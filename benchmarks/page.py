"""The page with a million detections and 500 stations sending sound; `review` on 100,000 hits.

The results are made up, so no worker runs; the broker is Apache Kafka and the browser Chromium.
"""

import argparse
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import soundfile

from stream_app.dashboard.reviewing import review_results
from stream_app.history.data_folder import History
from stream_app.history.search import ORDERS
from stream_app.kafka.connection import Connection
from stream_app.kafka.follower import BATCH
from stream_app.model.inputs import Chunk
from tests.support.broker import Broker
from tests.support.browser import chromium
from tests.support.field import Client, Field, chunk_range, detection, hiss, pcm, result, watching

STATIONS = [f"station-{number}" for number in range(500)]
CLASSES = [f"Genus species-{number}" for number in range(32)]
DAYS = 14
RATE = 44_100
EVENT_TICKS = 20  # every station ends a detection of 5 s each 10 s


def made_up_votes(rng):
    """Seven features, each voting for five classes."""
    votes = {}
    for feature in range(7):
        degrees = rng.dirichlet(np.ones(5)).round(3).tolist()
        votes[f"feature {feature}"] = dict(
            zip(rng.permutation(CLASSES).tolist(), degrees, strict=False)
        )
    return votes


def fill(folder, count, began):
    rng = np.random.default_rng(0)
    votes = {"profile": made_up_votes(rng), "template": made_up_votes(rng)}
    spent = 0.0
    with closing(History(folder, 0)) as history:
        for first in range(0, count, BATCH):
            records = []
            for number in range(first, min(first + BATCH, count)):
                at = number * DAYS * 86400 / count
                station, label = STATIONS[rng.integers(500)], CLASSES[rng.integers(32)]
                found = detection(station, at, at + 3, label, began, id=uuid.uuid4().hex, **votes)
                records.append((found, 0))
            started = time.perf_counter()
            history.add_detections(records)
            spent += time.perf_counter() - started
        heard = [result(name, began=began, seconds=DAYS * 86400) for name in STATIONS]
        history.add_results([(item, 0) for item in heard])
    size = (folder / "history.sqlite").stat().st_size
    print(
        f"storing {count:,} detections: {count / spent:,.0f} a second, {size // count} bytes each"
    )


def median_ms(request, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        request()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def time_history(client, began):
    since = round(began.timestamp() * 1000)
    fortnight = {"since": since, "until": since + DAYS * 86_400_000}
    requests = {
        "newest 50": ("sounds", {}),
        "50 from a week back": ("sounds", {"after_ms": since + 7 * 86_400_000}),
        "50 of one class at one station": ("sounds", {"label": CLASSES[3], "station": STATIONS[7]}),
        "50 not yet reviewed": ("sounds", {"show": "unreviewed"}),
        "activity of all stations": ("activity", fortnight),
        "activity of one class": ("activity", fortnight | {"label": CLASSES[3]}),
    }
    for title, (path, query) in requests.items():
        print(f"{title}: {median_ms(lambda p=path, q=query: client.get(p, **q)):.0f} ms")
    seconds = median_ms(lambda: client.fetch("detections.csv"), repeats=1) / 1000
    print(f"CSV of everything: {seconds:.1f} s")


def send_live(field, seconds):
    """Every station sends half a second of sound, and gets a result, twice a second."""
    began, samples = datetime.now(UTC), pcm(hiss(0.5, RATE))
    degrees = dict.fromkeys(CLASSES, 0.01) | {CLASSES[0]: 0.69}
    sent = []
    for tick in range(2 * seconds):
        time.sleep(max(began.timestamp() + (tick + 1) / 2 - time.time(), 0))
        place = {"samples": samples, "rate": RATE, "offset": tick * len(samples), "run": "run"}
        sent = [*sent[-9:], field.send([Chunk(stream=name, **place) for name in STATIONS])]
        start_s, records = tick / 2 - 0.5, []
        for number, name in enumerate(STATIONS):
            label = CLASSES[number % 32]
            is_singing = (tick + number) % EVENT_TICKS >= 10
            records.append(
                result(
                    name, start_s, label if is_singing else "unknown", began, memberships=degrees
                )
            )
            if (tick + number) % EVENT_TICKS == EVENT_TICKS - 1 and len(sent) == 10:
                chunks = chunk_range(sent[0][number], sent[-1][number])
                records.append(
                    detection(name, start_s - 4, start_s + 1, label, began, chunks=chunks)
                )
        field.publish(records)
    return (datetime.now(UTC) - began).total_seconds()


def browser_load(browser, address, ready, seconds):
    """The share of the time for which a page keeps the browser's main thread busy."""
    with browser.new_context() as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable")
        page.goto(address)

        def busy_s():
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        page.wait_for_selector(ready, state="attached")
        before = busy_s()
        page.wait_for_timeout(1000 * seconds)
        return (busy_s() - before) / seconds


def time_stations(process, client, field, seconds=30):
    server = psutil.Process(process.pid)
    with chromium() as browser, ThreadPoolExecutor(1) as thread:
        cpu_before = sum(server.cpu_times()[:2])
        sending = thread.submit(send_live, field, seconds)
        for title, place, ready in (
            ("all stations", "", ".station:nth-child(500) [data-state=live]"),
            ("one station", f"#station?name={STATIONS[7]}", ".over[hidden]"),
        ):
            load = browser_load(browser, client.address + place, ready, seconds / 4)
            print(f"browser showing {title}: busy {load:.0%} of the time")
        print(f"list of 500 live stations: {median_ms(lambda: client.get('stations'), 21):.0f} ms")
        took = sending.result()
    cores = (sum(server.cpu_times()[:2]) - cpu_before) / took
    megabytes = len(STATIONS) * RATE * 2 * seconds / took / 1e6
    memory = server.memory_info().rss / 1e6
    print(f"server beside {megabytes:.0f} MB/s of sound: {cores:.2f} cores, {memory:.0f} MB")


def time_review(folder, count):
    """Made-up hits in one synthetic recording."""
    rng, results = np.random.default_rng(0), folder / "hits.csv"
    soundfile.write(folder / "night.wav", pcm(hiss(600)), 16_000)
    starts, confidences = rng.uniform(0, 590, count), rng.random(count)
    rows = [
        f"night.wav,{at:.4f},{at + 1:.4f},{CLASSES[row % 32]},{confidence:.3f}"
        for row, (at, confidence) in enumerate(zip(starts, confidences, strict=True))
    ]
    results.write_text("\n".join(["path,start_s,end_s,label,confidence", *rows]))
    for title in ("for the first time", "again"):
        started = time.perf_counter()
        with review_results(results):
            print(f"opening {count:,} hits {title}: {time.perf_counter() - started:.1f} s")
    with review_results(results) as hub:
        client = Client(hub.address)
        requests = {order: partial(client.get, "sounds", order=order) for order in ORDERS}
        requests["one class"] = partial(client.get, "sounds", order="best", label=CLASSES[3])
        requests["a review"] = partial(client.review, {"id": 1}, "background")
        requests["precision"] = partial(client.get, "precision")
        for title, request in requests.items():
            print(f"hits, {title}: {median_ms(request):.0f} ms")


def main(detections=1_000_000):
    began = datetime.now(UTC) - timedelta(days=DAYS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_review(folder, detections // 10)
        fill(folder / "data", detections, began)
        with Broker(folder / "kafka") as broker:
            field = Field(Connection(broker.address))
            with watching(field.connection, folder / "data") as (process, client):
                time_history(client, began)
                started_ms = round(time.time() * 1000)
                time_stations(process, client, field)
                found = client.get("sounds", since=started_ms)["count"]
                clips = len(list((folder / "data" / "clips").iterdir()))
                print(f"meanwhile stored: {found} detections, and {clips} clips unasked")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detections", type=int, default=1_000_000)
    main(parser.parse_args().detections)
