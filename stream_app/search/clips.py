"""Examples that have no labels: a clip, or a folder of clips of one class."""

from collections.abc import Callable
from pathlib import Path

from stream_app.batch.orders import printable
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Example, Span, is_background
from stream_app.recordings.folders import folder_entries
from stream_app.recordings.label_tables import tidy_label
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.remarks import Account
from stream_app.recordings.sources import is_audio, open_source, walk


def clips_among(
    path: Path, options: ReadOptions, label: str | None, skip: Callable[[str], None]
) -> list[Example]:
    """None if they have labels or class folders, and so are data as for training."""
    folder, only = (path, None) if path.is_dir() else (path.parent, path)
    clips = list(filter(is_audio, [only] if only else walk(folder)))
    if not clips or folder_entries(folder, options, Account(lambda _: None), only):
        if label is not None:
            raise StridulaError(f"{path}: has labels of its own; leave out --label")
        return []
    name = tidy_label(printable(label or path.absolute().stem))
    # `train` would read such names as the absence of a class.
    spans = (Span(name if name[:1].strip("-") and not is_background(name) else f"like {name}"),)
    examples = []
    for clip in clips:
        try:
            examples.append(Example(str(clip), open_source(clip, options), spans, str(clip)))
        except InputError as error:
            if only:
                raise
            skip(str(error))
    return examples
