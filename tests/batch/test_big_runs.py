"""Several processes, and runs that are stopped."""

import io
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest

from stream_app.batch import pool, schedule
from stream_app.batch.classify import classify_files
from stream_app.batch.job import Listener
from stream_app.batch.orders import Settings
from stream_app.engine.replay import plan_parts
from stream_app.errors import StridulaError
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import STRIDULA, run_stridula
from tests.support.models import CRICKET_RATE
from tests.support.recordings import write_audio


def chorus(seconds):
    songs = [cricket_song(name, seconds / len(SPECIES), CRICKET_RATE, 9) for name in SPECIES]
    return np.concatenate(songs)


@pytest.fixture
def cards(tmp_path):
    for number in range(6):
        write_audio(tmp_path / f"cards/{number}.wav", chorus(4 + number), CRICKET_RATE)
    return tmp_path / "cards"


def output_of(model, paths, settings, **options):
    output = io.BytesIO()
    classify_files(model, paths, output, settings, **options)
    return output.getvalue()


def stop_after(recordings):
    """A listener that presses Ctrl-C as the next recording after these is finishing."""
    calls = iter(range(recordings))

    def progress(_share):
        if next(calls, None) is None:
            raise KeyboardInterrupt

    return Listener(progress=progress)


@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings(per="event"),
        Settings(per="file"),
        Settings(per="event", format="raven"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_processes_and_parts_change_nothing(cricket_model, cards, monkeypatch, settings):
    for suffix in (".flac", ".mp3"):
        write_audio(cards / f"2{suffix}", chorus(60), CRICKET_RATE)
    (cards / "3.flac").touch()
    alone = output_of(cricket_model, [cards], settings, jobs=1)
    monkeypatch.setattr(schedule, "WEIGHT_PER_PROCESS", 2**20)
    monkeypatch.setattr(schedule, "WEIGHT_OF_BATCH", 2**20)
    monkeypatch.setattr(schedule, "plan_parts", partial(plan_parts, seconds=13))
    shares = []
    listener = Listener(progress=shares.append)
    assert output_of(cricket_model, [cards], settings, jobs=3, listener=listener) == alone
    assert len(shares) == 6 + 1 + 1 + 5  # the long FLAC went in five parts
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)


def test_a_resumed_run_does_only_what_is_left(cricket_model, cards, tmp_path):
    out, settings = tmp_path / "out.txt", Settings(per="event", format="raven")
    with pytest.raises(KeyboardInterrupt):
        classify_files(cricket_model, [cards], out, settings, listener=stop_after(4))
    assert not out.exists()
    write_audio(cards / "1.wav", chorus(12), CRICKET_RATE)
    write_audio(cards / "0 new.wav", chorus(8), CRICKET_RATE)
    (cards / "2.wav").unlink()
    analysed = []
    report = classify_files(
        cricket_model, [cards], out, settings, listener=Listener(progress=analysed.append)
    )
    assert (report.recordings, report.resumed, len(analysed)) == (6, 2, 4)
    assert out.read_bytes() == output_of(cricket_model, [cards], settings)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cards", "out.txt"]


def test_resuming_keeps_corrected_tables_and_completes_the_summary(cricket_model, cards, tmp_path):
    settings = Settings(
        per="event", format="audacity", summary=tmp_path / "s", clips=tmp_path / "c"
    )
    run = partial(
        classify_files, cricket_model, [cards], tmp_path / "out", settings, per_recording=True
    )
    with pytest.raises(KeyboardInterrupt):
        run(listener=stop_after(2))
    (tmp_path / "out/0.stridula.txt").write_text("corrected")
    run()
    assert (tmp_path / "out/0.stridula.txt").read_text() == "corrected"
    assert len(list((tmp_path / "out").iterdir())) == 6
    assert len((tmp_path / "s").read_text().splitlines()) == 1 + 6 * len(SPECIES)


def test_clips_of_a_first_recording_do_not_block_resuming(cricket_model, cards, tmp_path):
    write_audio(cards / "0.wav", chorus(20), CRICKET_RATE)
    run = partial(
        classify_files, cricket_model, [cards], tmp_path / "o", Settings(clips=tmp_path / "c")
    )
    with pytest.raises(KeyboardInterrupt):
        run(listener=stop_after(0))
    assert any((tmp_path / "c").iterdir())
    assert run().recordings == 6


def test_processes_that_are_spawned_as_on_macos_agree(cricket_model, cards, monkeypatch):
    alone = output_of(cricket_model, [cards], Settings(per="file"), jobs=1)
    monkeypatch.setattr(schedule, "WEIGHT_PER_PROCESS", 2**20)
    monkeypatch.setattr(pool, "_may_fork", lambda: False)
    assert output_of(cricket_model, [cards], Settings(per="file"), jobs=2) == alone


def test_an_unfinished_run_is_not_mixed_with_another(cricket_model, cards, tmp_path):
    out, other = tmp_path / "out", cricket_model.with_thresholds({}, 0.99)
    with pytest.raises(KeyboardInterrupt):
        classify_files(cricket_model, [cards], out, Settings(), listener=stop_after(2))
    with pytest.raises(StridulaError, match="unfinished run with another model"):
        classify_files(other, [cards], out, Settings())
    assert classify_files(other, [cards], out, Settings(), overwrite=True).resumed == 0
    assert out.read_bytes() == output_of(other, [cards], Settings())


def test_two_runs_cannot_share_an_output(cricket_model_path, cricket_model, cards, tmp_path):
    out, rivals = tmp_path / "out", []

    def start_rival(_share):
        rivals.append(run_stridula("classify", cricket_model_path, cards, "-o", out, "--overwrite"))

    classify_files(
        cricket_model, [cards / "0.wav"], out, Settings(), listener=Listener(start_rival)
    )
    assert "another run is writing" in rivals[0].stderr
    assert out.read_bytes() == output_of(cricket_model, [cards / "0.wav"], Settings())


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_leaves_no_process_and_resumes(cricket_model_path, tmp_path, stop):
    first = write_audio(tmp_path / "cards/00.wav", chorus(40), CRICKET_RATE)
    for number in range(1, 40):
        shutil.copy(first, first.with_stem(f"{number:02}"))
    first.with_stem("04 empty").touch()
    arguments = ["classify", cricket_model_path, first.parent, "--per", "file", "-j", "2"]
    out = tmp_path / "out.jsonl"
    command = [*STRIDULA, *arguments, "-o", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        assert "04 empty.wav" in process.stderr.readline()
        process.send_signal(signal.SIGSTOP)
        children = psutil.Process(process.pid).children()
        # A terminal sends Ctrl-C to every process; kill -9 reaches only the parent.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        process.send_signal(signal.SIGCONT)
        last_words = process.stderr.read()  # ends only when the children have gone too
    assert len(children) == 2
    assert last_words == (
        "Stopped. The same command will resume.\n" if stop == signal.SIGINT else ""
    )
    assert not out.exists()
    assert "resuming with" in run_stridula(*arguments, "-o", out).stderr
    assert out.read_text() == run_stridula(*arguments).stdout


def test_a_terminal_shows_progress(cricket_model_path, cards, tmp_path):
    screen, terminal = os.openpty()
    command = [*STRIDULA, "classify", cricket_model_path, cards, "-o", tmp_path / "out"]
    subprocess.run(command, stderr=terminal, check=True)
    shown = os.read(screen, 2**16).decode()
    os.close(screen), os.close(terminal)
    assert "Classifying" in shown and "100%" in shown


def test_a_short_clip_loads_nothing_heavy(cricket_model_path, cards):
    command = [sys.executable, "-X", "importtime", *STRIDULA[1:], "classify", cricket_model_path]
    run = subprocess.run([*command, cards / "0.wav"], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"av", "soundfile", "chardet", "dateutil", "multiprocessing", "scipy"}
