import pytest

from stream_app.capture.settings import from_options
from stream_app.errors import StridulaError


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://admin:hunter2@cam.test:554/yard/main", "cam.test:554/bcce96"),
        ("https://cam.test/hunter2", "cam.test/175e4a"),
        ("rtsp://admin:hun@ter2@cam.test/", "cam.test"),
        ("https://cam.test/audio.cgi?user=admin&pwd=hunter2", "cam.test/46a040"),
        ("rtsp://cam.test/user=admin_password=hunter2_channel=1.sdp", "cam.test"),
        ("http://[::1]:8000/pond.toml#hunter2", "[::1]:8000/4de3b8"),
    ],
)
def test_a_urls_stream_name_has_no_password(url, name):
    (settings,) = from_options({"source": url})
    assert settings.name == name
    assert "ter2" not in repr(settings)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hun/ter2@cam.test/",
        "rtsp://admin:12#ter2@cam.test/",
        "rtsp://admin:hunter2",
        "rtsp:/admin:hunter2@cam.test/",
        "rtsp//admin:hunter2@cam.test/",
        "admin:hunter2@cam.test/yard",
        "ftp://admin:hunter2@cam.test/",
        "http://admin:hunter2@[cam.test/",
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(url):
    with pytest.raises(StridulaError) as refusal:
        from_options({"source": url, "stream": "yard"})
    assert "ter2" not in str(refusal.value)


def test_a_file_of_sources(tmp_path):
    (tmp_path / "card").mkdir()
    (config := tmp_path / "stations.toml").write_text(
        'watchdog = 30\n[[sources]]\nsource = "card"\nfollow = true\nstate = "sent.db"\n'
        '[[sources]]\nsource = "mic:USB"\nstream = "pond"\nrate = 48000\nwatchdog = 5\n'
        '[[sources]]\nsource = "rtsp://cam.test/a"\n',
        encoding="utf-8-sig",
    )
    folder, card, camera = from_options({"source": str(config), "timezone": "UTC+2"})
    assert (folder.source, folder.state) == (str(tmp_path / "card"), str(tmp_path / "sent.db"))
    assert (folder.name, folder.follow, folder.timezone) == ("card", True, "UTC+2")
    assert (card.name, card.rate, card.watchdog) == ("pond", 48_000, 5)
    assert (camera.name, camera.watchdog) == ("cam.test/6a50dc", 30)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[sources]]\nsource = rtsp://a:hunter2@cam.test", "not valid TOML.*line 2"),
        ('source = "mic"', r"\[\[sources\]\] tables"),
        ('sources = ["rtsp://a:hunter2@cam.test"]', "source 1: write it as"),
        ('[[sources]]\nurl = "rtsp://a:hunter2@cam.test"', "source 1: .*unknown field `url`"),
        ('[[sources]]\nsource = "mic"\nrate = "fast"', "source 1: .*`rate`"),
        ('[[sources]]\nsource = "mic"\nrate = nan', "source 1: .*`rate`"),
        ('[[sources]]\nsource = "mic"\nfollow = true', "`follow` does not apply to a sound card"),
        ('[[sources]]\nsource = "http://cam.test/?c=1"\n' * 2, "source 2: another is named"),
        ('[[sources]]\nsource = "-"\nstream = "a"\n[[sources]]\nsource = "-"', "only one source"),
        ('[[sources]]\nsource = "gone.wav"', "gone.wav: no such file"),
        ('[[sources]]\nsource = "."\ntimezone = "Mars"', "not a time zone"),
        ('[[sources]]\nsource = "mic"\n' * 1001, "from 1 to 1000"),
    ],
    ids=range(12),
)
def test_a_faulty_file_of_sources_names_the_cause(tmp_path, text, cause):
    (config := tmp_path / "stations.toml").write_text(text)
    with pytest.raises(StridulaError, match=rf"stations\.toml.*{cause}") as refusal:
        from_options({"source": str(config)})
    assert "hunter2" not in str(refusal.value)


def test_several_sources_share_the_options_that_suit_them(tmp_path):
    options = {"source": ("mic", str(tmp_path), "rtsp://cam.test/a", "rtsp://cam.test/b")}
    card, folder, *cameras = from_options(options | {"rate": 8000, "follow": True})
    assert (card.rate, card.follow, folder.follow) == (8000, False, True)
    assert cameras[0].name != cameras[1].name
    for wrong, cause in [({"encoding": "u8"}, "does not apply"), ({"stream": "a"}, "one source")]:
        with pytest.raises(StridulaError, match=cause):
            from_options(options | wrong)
    with pytest.raises(StridulaError, match="another is named"):
        from_options({"source": ("mic", "mic")})
