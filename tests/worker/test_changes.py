"""What changes under a running worker: its model, its topic, and the worker itself."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import soundfile
from confluent_kafka import Consumer, TopicPartition

from stream_app.kafka.topics import Topic
from stream_app.model.store import load_model, save_model
from tests.support.environment import ROOT, STRIDULA
from tests.support.models import CRICKET_RATE
from tests.support.traffic import compare, synthetic_night, undisturbed
from tests.support.workers import (
    Observer,
    WorkerProcess,
    listed_sounds,
    page_of,
    publish,
    wait_for,
)

NIGHT = synthetic_night(CRICKET_RATE, seed=3, bouts=4)
CHUNKS = NIGHT.chunks("meadow", 0.5)
QUICK = ("--session-timeout", 3)


def read(worker, connection, chunks):
    before = worker.metric("messages_total")
    publish(connection, chunks)
    worker.wait_for(lambda: worker.metric("messages_total") >= before + len(chunks), "the chunks")


def test_a_killed_worker_agrees_on_which_runs_were_met_in_mid_run(
    cricket_model, cricket_model_path, connection, tmp_path
):
    """At the kill, the commit lies in the middle of one run, and before the first of another."""
    older, newer = CHUNKS[2:], NIGHT.chunks("meadow", 0.5, run="newer")[3:]
    with Observer(connection) as observer:
        with WorkerProcess(cricket_model_path, connection, tmp_path, *QUICK) as worker:
            worker.wait_until_ready()
            read(worker, connection, older[:-8] + newer[:4])
            worker.wait_for(lambda: 0 < sum(observer.committed()) < len(older) - 8, "a commit")
        publish(connection, older[-8:] + newer[4:])
        with WorkerProcess(cricket_model_path, connection, tmp_path, *QUICK) as worker:
            worker.wait_for(observer.is_all_acked, "acks")
        expected = {("meadow", c[0].run): undisturbed(cricket_model, c) for c in (older, newer)}
        counts, faults = compare(expected, observer.output())
    assert not faults
    assert counts["repeats"] > 0 < counts["detections"]


def test_a_commit_without_a_note_begins_no_run(
    cricket_model, cricket_model_path, connection, tmp_path
):
    """As the first release left it."""
    publish(connection, CHUNKS)
    with Observer(connection) as observer:
        partition = observer.ends().index(len(CHUNKS))
        group = {"group.id": f"{connection.prefix}.worker"}
        with Consumer(connection.client_config() | group) as old:
            place = TopicPartition(Topic.CHUNKS.under(connection.prefix), partition, 4)
            old.commit(offsets=[place], asynchronous=False)
        with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
            worker.wait_for(observer.is_all_acked, "acks")
        counts, _ = compare({("meadow", "run"): NIGHT.replayed(cricket_model)}, observer.output())
    assert (counts["different"], counts["invented"]) == (0, 0)
    assert counts["results"] > 0 < counts["missing"]


def test_sighup_takes_up_a_sound_model_and_no_window_is_skipped(
    cricket_model, cricket_model_path, connection, tmp_path
):
    path = shutil.copy(cricket_model_path, tmp_path / "model.stridula")
    with WorkerProcess(path, connection, tmp_path) as worker, Observer(connection) as observer:
        worker.wait_until_ready()
        path.write_bytes(path.read_bytes()[:1000])
        worker.process.send_signal(signal.SIGHUP)
        worker.wait_for_log("refused")
        read(worker, connection, CHUNKS[:30])
        worker.wait_for(lambda: any(observer.committed()), "a commit")
        save_model(cricket_model.with_thresholds({}, 0.4), path)
        worker.process.send_signal(signal.SIGHUP)
        worker.wait_for_log("taken up")
        publish(connection, CHUNKS[30:])
        worker.wait_for(observer.is_all_acked, "acks")
        records = [json.loads(value) for value in observer.output()]
    new = load_model(path)
    old_starts, new_starts = (
        {r["start_s"] for r in records if r["model"] == model.hash and "top" in r}
        for model in (cricket_model, new)
    )
    assert old_starts | new_starts == {r["start_s"] for r in NIGHT.replayed(new) if "top" in r}
    assert 0 < min(new_starts) <= max(old_starts) < 15 < max(new_starts)
    found = [r for r in records if "continues" in r]
    for event in (r for r in NIGHT.replayed(new) if "continues" in r):
        middle = (event["start_s"] + event["end_s"]) / 2
        assert any(r["start_s"] <= middle <= r["end_s"] for r in found), event


def test_a_topic_that_is_replaced_and_filled_unseen_is_read_whole(
    cricket_model, cricket_model_path, broker, connection, tmp_path
):
    """The new topic is longer than the old, so the worker's offset looks good in it."""
    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        worker.wait_until_ready()
        read(worker, connection, NIGHT.chunks("meadow", 2, run="earlier"))
        with Observer(connection) as observer:
            worker.wait_for(observer.is_all_acked, "acks")
        worker.process.send_signal(signal.SIGSTOP)
        broker.delete(Topic.CHUNKS.under(connection.prefix))
        publish(connection, CHUNKS)
        worker.process.send_signal(signal.SIGCONT)
        expected = {("meadow", run): NIGHT.replayed(cricket_model) for run in ("earlier", "run")}
        with Observer(connection) as observer:
            worker.wait_for(lambda: not compare(expected, observer.output())[0]["missing"], "all")


def test_the_guide_works_as_written(cricket_model_path, connection, tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "operations.md").read_text().partition("\n## ")[0]
    guide = guide.replace("localhost:9092", connection.broker)
    commands = [shlex.split(line)[1:] for line in re.findall(r"^ +(stridula .*)", guide, re.M)]
    worker, send, watch, trial = commands
    for name in (worker[1], trial[1]):
        shutil.copy(cricket_model_path, tmp_path / name)
    soundfile.write(tmp_path / send[1], NIGHT.samples, CRICKET_RATE)
    monkeypatch.setenv("STRIDULA_PREFIX", connection.prefix)
    with ExitStack() as stack:
        for arguments in (worker, trial):
            process = stack.enter_context(subprocess.Popen([*STRIDULA, *arguments], cwd=tmp_path))
            stack.callback(process.kill)
        subprocess.run([*STRIDULA, *send], cwd=tmp_path, check=True)
        page = stack.enter_context(page_of(watch, tmp_path))
        assert wait_for(lambda: listed_sounds(page), "a detection")[0]["station"] == "meadow"
        observer = stack.enter_context(Observer(replace(connection, prefix="trial")))
        wait_for(lambda: any(observer.ends(Topic.DETECTIONS)), "the trial's detections")
