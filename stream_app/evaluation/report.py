"""The findings of `evaluate` as one page that needs no other file."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from stream_app.engine.explanation import NO_CLASS
from stream_app.evaluation import text
from stream_app.fusion.ranking import TOPS
from stream_app.model.model import Model


def report_page(found: text.Findings, model: Model) -> str:
    environment = Environment(
        loader=PackageLoader("stream_app.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    return environment.get_template("report.html").render(
        found=found,
        text=text,
        tops=TOPS,
        curves=_rank_curves(found) if "top_n" in found else {},
        features=model.features,
        columns=(*model.classes, NO_CLASS),
        templates=dict(
            zip(
                model.classes,
                getattr(model.combiner, "templates", np.zeros(0)).tolist(),
                strict=False,
            )
        ),
    )


def _rank_curves(found: text.Findings) -> dict[str, dict[str, float]]:
    ranks = found["top_n"]
    strongest = next(iter(text.best_first(dict(list(ranks["features"].items())[:-1]))))
    return {
        "oracle": ranks["oracle"]["best feature"],
        found["fusion"]: ranks["combiners"][found["fusion"]],
        **{
            name: ranks["combiners"][name]
            for name in ("mean", "borda")
            if name in ranks["combiners"]
        },
        f"{strongest} alone": ranks["features"][strongest],
    }
