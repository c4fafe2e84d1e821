"""All that a model makes of one recording before its T-step, kept to be decided in many ways."""

from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from stream_app.engine.replay import WHOLE, feed
from stream_app.engine.segment import Segment
from stream_app.engine.streams import Streams
from stream_app.errors import InputError
from stream_app.evaluation.events import origin_s
from stream_app.model.inputs import Example
from stream_app.model.model import Assessment, Model


class Hearing(NamedTuple):
    """`runs` has each window's unbroken stretch, and `extents` their first and last seconds.

    `owners` has each moment's window, and `middles_s` its time.
    """

    assessment: Assessment
    vectors: Floats
    runs: Ints
    extents: Floats
    owners: Ints
    middles_s: Floats


def listen(model: Model, example: Example) -> Hearing:
    extractor, streams = model.extractor, Streams(model)
    moment_s = model.hop_s / extractor.moments
    segments: dict[Segment, int] = {}
    parts, findings = [], []
    for _ in feed(streams, example.source, "", WHOLE, None):
        for segment, stretch in streams.take():
            if stretch:
                described = extractor.describe([stretch])
                profiles, evidence, votes, found = model.assess(described)
                findings += [[found.odds, *found.rows]] if found else []
                runs = np.full(stretch.windows, segments.setdefault(segment, len(segments)))
                times = np.array(extractor.moments_of(stretch)) * moment_s
                times += segment.padded * segment.first / segment.rate
                windows = profiles.astype("f4"), evidence, votes, described.vectors
                parts.append([*windows, runs, described.counts, times])
            segment.release()
    if not parts:
        raise InputError(f"it has no unbroken stretch of {model.window_s:g} s to classify")
    profiles, evidence, votes, vectors, runs, counts, times = map(
        np.concatenate, zip(*parts, strict=True)
    )
    owners, assessment = np.repeat(np.arange(len(runs)), counts), (profiles, evidence, votes)
    if found:
        odds, *rows = map(np.concatenate, zip(*findings, strict=True))
        found = found._replace(odds=odds, owners=owners, rows=rows)  # the rest is not used
    origin = origin_s(example)
    extents = np.array([(one.first / one.rate, one.stop / one.rate) for one in segments]) - origin
    middles_s = times + extractor.moment_start_s(0.5) - origin
    return Hearing(Assessment(*assessment, found), vectors, runs, extents, owners, middles_s)
