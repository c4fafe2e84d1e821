"""The settings of a source, from the command line or from a TOML file of several."""

import os
import re
import socket
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from stream_app.capture.address import is_url, public_name
from stream_app.capture.fields import Fields
from stream_app.capture.sink import MAX_CHANNELS, MAX_NAME_BYTES, MAX_RATE
from stream_app.errors import StridulaError
from stream_app.recordings.zones import parse_zone

MAX_SOURCES = 1000
CARD = "mic"
READING = ("time_expansion", "time_column", "time_unit", "decimal_mark")


class Kind(StrEnum):
    FILE = "a file"
    FOLDER = "a folder"
    PIPE = "standard input"
    CARD = "a sound card"
    URL = "a URL"
    MQTT = "an MQTT topic"


# An option that would be ignored is refused: `--rate` on a file does not resample it.
_OPTIONS = {
    Kind.FILE: {"speed", "channel", "timezone", *READING},
    Kind.FOLDER: {"speed", "channel", "timezone", *READING, "follow", "settle", "state"},
    Kind.PIPE: {"speed", "live", "channel", "rate", "channels", "encoding", "watchdog"},
    Kind.CARD: {"live", "channel", "rate", "channels", "watchdog"},
    Kind.URL: {"speed", "live", "channel", "watchdog"},
    Kind.MQTT: set(Fields.__struct_fields__),
}


class SourceSettings(Fields, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each field is the option of `send` with the same name."""

    source: Annotated[str, Meta(min_length=1)]
    stream: Annotated[str, Meta(min_length=1)] | None = None
    speed: Annotated[float, Meta(ge=0)] | None = None
    channel: Annotated[int, Meta(ge=1)] | Literal["each"] | None = None
    timezone: str | None = None
    time_expansion: Annotated[float, Meta(gt=0, le=1000)] | None = None
    time_column: str | None = None
    time_unit: Literal["s", "ms", "us", "ns", "min", "h"] | None = None  # type: ignore[assignment]
    decimal_mark: Literal[".", ","] | None = None
    follow: bool = False
    settle: Annotated[float, Meta(gt=0, le=86_400)] = 5.0
    state: str | None = None
    live: bool = False
    watchdog: Annotated[float, Meta(gt=0, le=3600)] = 15.0
    rate: Annotated[float, Meta(gt=0, le=MAX_RATE)] | None = None
    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)] | None = None
    encoding: Literal["u8", "s16le", "s24le", "s24_32le", "s32le", "f32le", "f64le"] | None = None

    def __repr__(self) -> str:
        return f"<settings of {self.name}>"  # the source may hold a password

    @property
    def kind(self) -> Kind:
        if self.source == "-":
            return Kind.PIPE
        if self.source.partition(":")[0] == CARD:
            return Kind.CARD
        if is_url(self.source):
            return Kind.MQTT if self.source.strip().lower().startswith("mqtt") else Kind.URL
        return Kind.FOLDER if Path(self.source).is_dir() else Kind.FILE

    @property
    def name(self) -> str:
        """The stream's name."""
        if self.stream is not None:
            return printable(self.stream)
        if is_url(self.source):
            return public_name(self.source)
        if self.kind in (Kind.PIPE, Kind.CARD):
            # Stations that are set up alike must not share a name.
            return f"{socket.gethostname()}/{'stdin' if self.source == '-' else self.source}"
        path = Path(os.path.abspath(self.source))  # noqa: PTH100 (resolve would follow links)
        return printable(path.name or "root" if self.kind is Kind.FOLDER else path.stem)


def printable(file_name: str) -> str:
    return os.fsencode(file_name).decode(errors="replace")


def from_options(options: dict[str, Any]) -> list[SourceSettings]:
    """The sources that a command line names. Beside a TOML file, options are its defaults."""
    names = [options["source"]] if isinstance(options["source"], str) else options["source"]
    if len(names) > 1 and "stream" in options:
        raise StridulaError("--stream names one source: name several in a TOML file")
    usable = set().union(*(_OPTIONS[SourceSettings(source=name).kind] for name in names))
    sources: dict[str, SourceSettings] = {}
    for name in names:
        if name.lower().endswith(".toml") and not is_url(name):
            _add_file(sources, Path(name), options)
        else:  # an option that suits one of several sources is a default for the others
            own = {key: value for key, value in options.items() if key not in usable}
            _add(sources, _checked(own | {"source": name}, options))
    return list(sources.values())


def _add(sources: dict[str, SourceSettings], settings: SourceSettings) -> None:
    if settings.name in sources:
        raise StridulaError(
            f"another is named {settings.name}: give each its own `stream` in a TOML file"
        )
    if settings.kind is Kind.PIPE and any(s.kind is Kind.PIPE for s in sources.values()):
        raise StridulaError("only one source can read standard input")
    sources[settings.name] = settings


def _add_file(sources: dict[str, SourceSettings], path: Path, options: dict[str, Any]) -> None:
    if "stream" in options:
        raise StridulaError(f"--stream names one source: set `stream` in {path} instead")
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise StridulaError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("sources", None)
    if not isinstance(tables, list) or not 0 < len(tables) <= MAX_SOURCES:
        raise StridulaError(f"{path} must have from 1 to {MAX_SOURCES} [[sources]] tables")
    defaults = _anchored(document, path.parent) | options
    del defaults["source"]
    for number, table in enumerate(tables, 1):
        try:
            if not isinstance(table, dict):
                raise StridulaError('write it as a [[sources]] table with source = "..."')
            _add(sources, _checked(_anchored(table, path.parent), defaults))
        except StridulaError as error:
            raise StridulaError(f"{path}, source {number}: {error}") from None


def _anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the table's paths count from the file's folder."""
    return table | {
        key: str(folder.absolute() / Path(value).expanduser())
        for key in ("source", "state")
        if isinstance(value := table.get(key), str)
        and value
        and SourceSettings(source=value).kind in (Kind.FILE, Kind.FOLDER)
    }


def _checked(own: dict[str, Any], defaults: dict[str, Any]) -> SourceSettings:
    try:
        settings = msgspec.convert(defaults | own, SourceSettings)
    except msgspec.ValidationError as error:
        raise StridulaError(str(error).replace("`$.", "`")) from None
    kind = settings.kind
    settings = replace(settings, follow=settings.follow and kind is Kind.FOLDER)
    if is_url(settings.source):
        public_name(settings.source)
    if kind is Kind.MQTT and settings.time_unit in ("min", "h"):
        raise StridulaError("`time_unit` of an MQTT topic is s, ms, us or ns")
    if kind is Kind.FILE and not Path(settings.source).exists():
        shown = re.sub(r":.*@", ":***@", settings.source)  # a URL without its scheme
        raise StridulaError(f"{shown}: no such file or folder")
    if unused := sorted(own.keys() - {"source", "stream"} - _OPTIONS[kind]):
        raise StridulaError(f"the option `{unused[0]}` does not apply to {kind}: leave it out")
    if settings.timezone:
        parse_zone(settings.timezone)
    if len(settings.name.encode()) > MAX_NAME_BYTES - len("/256") * (settings.channel == "each"):
        raise StridulaError(f"a stream's name may have {MAX_NAME_BYTES} bytes: choose another")
    return settings
