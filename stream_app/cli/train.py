"""stridula train"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.data_options import Data, data_arguments
from stream_app.cli.terminal import progress_bar, say
from stream_app.cli.training_options import training_options
from stream_app.errors import StridulaError

if TYPE_CHECKING:
    from stream_app.training.learn import Settings


@click.command()
@data_arguments
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.",
)
@training_options
def train(data: Data, output: Path, settings: Settings) -> None:
    """Learn a model from labelled recordings.

    DATA is a folder of class folders, a manifest, or recordings with label tables beside them.
    The window and the T-step follow the labels unless they are given.
    """
    from stream_app.model.overview import held_out_lines, lacks_site, outline
    from stream_app.model.store import save_model
    from stream_app.training import learn

    check_model_output(output)
    examples = data.load()
    counts = Counter(
        f"not {label}" if absent else label
        for example in examples
        for label, absent in {(span.label, span.absent) for span in example.spans}
    )
    say(f"Classes (recordings): {', '.join(f'{name} ({counts[name]})' for name in sorted(counts))}")
    with progress_bar("Training") as progress:
        model = learn.train(examples, progress, settings=settings, skip=data.skip)
    save_model(model, output)
    columns = (name for example in examples for name in getattr(example.source, "names", ()))
    learned = {name.casefold() for name in model.channels}
    if unshared := [name for name in dict.fromkeys(columns) if name.casefold() not in learned]:
        say(f"Note: channels that some tables lack are left out: {', '.join(unshared)}")
    if higher := sum(getattr(example.source, "rate", 0) > model.rate for example in examples):
        say(
            f"Note: {higher} recordings reach above the {model.rate / 2:g} Hz that the model hears."
        )
    say("\n".join([f"Wrote {output}: {outline(model)}.", *held_out_lines(model)]))
    if lacks_site(examples):
        say(
            "Note: the model has heard none of your site without these classes, so it may report "
            "other sounds. Add a few minutes from your recorders as the class background."
        )


def check_model_output(output: Path) -> None:
    from stream_app.model.envelope import is_archive

    if output.is_file() and output.stat().st_size and not is_archive(output):
        raise StridulaError(f"{output} exists and is not a model; give -o another name")
