"""stridula info"""

from typing import TYPE_CHECKING

import click

from stream_app.cli.model_options import model_argument

if TYPE_CHECKING:
    from stream_app.model.model import Model


@click.command()
@model_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(model: Model, as_json: bool) -> None:
    """Show a model's classes, features, window and accuracy."""
    import json

    from stream_app.model.overview import facts, full_text

    click.echo(json.dumps(facts(model), indent=2) if as_json else full_text(model))
