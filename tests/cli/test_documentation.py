"""Runs the examples of the manual. Those that need Kafka are run by the Kafka tests."""

import re
import shlex
import subprocess
import sys
from itertools import takewhile

import pytest

from stream_app.cli.main import stridula
from stream_app.synthetic import SPECIES
from tests.support.environment import ROOT, run_stridula

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE = ("train", "info", "classify", "evaluate")
FIRST_MODEL = ("train", "recordings", "-o", "crickets.stridula")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = [re.search(r"(?:^|\| )stridula (.*)", line) for line in lines]
    return [shlex.split(match[1], comments=True) for match in found if match]


@pytest.fixture(scope="module")
def desk(write_songs, tmp_path_factory):
    """The files that the examples speak of."""
    desk = tmp_path_factory.mktemp("desk")
    for folder in ("recordings", "clips"):
        write_songs(desk / folder, range(2))
    for folder in ("cards/labelled", "stridula-data/reviews"):
        write_songs(desk / folder, [8, 9])
    (desk / "night.wav").hardlink_to(desk / "cards/labelled/Field cricket/9.wav")
    assert run_stridula(*FIRST_MODEL, cwd=desk).returncode == 0
    return desk


def test_the_offline_commands_run(desk):
    """Each once, but not those on reviews, sensor tables or networks that the desk lacks."""
    pages = [page for page in PAGES if page.name != "find.md"]  # tests/search runs that one
    examples = [
        words
        for words in dict.fromkeys(tuple(words) for page in pages for words in commands(page))
        if words[0] in OFFLINE and words != FIRST_MODEL and "--encoder" not in words
        if all((desk / path).exists() for path in takewhile(lambda w: w[0] != "-", words[1:]))
    ]
    assert {words[0] for words in examples} == set(OFFLINE)
    for words in examples:
        run = run_stridula(*words, *["--overwrite"] * (words[0] == "classify"), cwd=desk)
        assert run.returncode == 0, (words, run.stderr)


def test_every_command_has_the_options_that_it_is_given():
    for words in (words for page in PAGES for words in commands(page) if words[0] != "combine"):
        known = {
            name for option in stridula.get_command(None, words[0]).params for name in option.opts
        }
        assert {word for word in words if word.startswith("--")} <= known, words


def test_the_python_examples_run(desk):
    script = "".join(blocks(ROOT / "docs" / "library.md", "python"))
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=desk, text=True)
    assert printed.startswith("0.0 3.0 Field cricket")
    assert printed.endswith(f"pond 5.0 {SPECIES[0]}\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
