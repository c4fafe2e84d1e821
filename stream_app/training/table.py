"""The described and labelled windows that training learns from, computed once."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from features.arrays import Array, Bools, Floats, Ints
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor, Stretch
from features.sensors.extractor import SensorExtractor
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Example, Readings
from stream_app.training.excerpts import (
    UNMARKED_TIME,
    Excerpt,
    Timeline,
    pick_excerpts,
    windows_per_excerpt,
)
from stream_app.training.labelling import UNMARKED, Described, label_windows
from stream_app.training.mixing import Take
from stream_app.training.noises import NOISES
from stream_app.training.takes import shares_to_keep, take_of
from stream_app.training.variants import Variant, Variants

SYNTHETIC = -1
THREADS = min(os.process_cpu_count() or 1, 4)
_WINDOW_BUDGET = 24_000
_WIDE_WINDOW_BUDGET = 8_000  # for windows of thousands of columns
_LEAST_EXCERPTS_PER_CLASS = 16
_SYNTHETIC_SOUNDS = 360


@dataclass(frozen=True)
class WindowTable:
    """One row per window. The label one past the last class means none of the classes.

    A clip is one labelled span; its original rows are consecutive and in order of time. Rows that
    are not `learnable` lie in a clip but seem not to hold its sound.
    """

    vectors: Floats
    levels: Floats
    labels: Ints
    examples: Ints
    spans: Ints
    groups: Ints
    original: Bools
    learnable: Bools

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(table, name) for table in tables]) for name in names))

    def without_vectors(self) -> Self:
        """The same rows, cheap to select from."""
        return replace(self, vectors=self.vectors[:, :0])

    def clips(self) -> Ints:
        """A number for each row that is the same within a clip."""
        source = np.where(self.examples == SYNTHETIC, self.groups, self.examples).astype(np.int64)
        return np.unique((source << 32) + self.spans, return_inverse=True)[1]


def describe_examples(
    extractor: Extractor,
    examples: Sequence[Example],
    classes: tuple[str, ...],
    progress: Callable[[float], None],
    skip: Callable[[str], None],
    *,
    augment: bool = True,
) -> tuple[WindowTable, list[Take]]:
    """An example that cannot be read is named to `skip` and has no rows and no takes."""
    describer = _Describer(extractor, examples, classes, augment)
    tables = []
    with ThreadPoolExecutor(THREADS) as pool:
        jobs = [pool.submit(describer.synthetic)]
        jobs += [pool.submit(describer.example, index) for index in range(len(examples))]
        try:
            for done, job in enumerate(jobs):
                try:
                    tables += job.result()
                except InputError as error:
                    name = examples[done - 1].name
                    skip(str(error) if name in str(error) else f"{name}: {error}")
                progress(done / len(examples))
        finally:
            pool.shutdown(cancel_futures=True)
    if not tables:
        raise StridulaError("none of the recordings could be used")
    table = WindowTable.join(tables)
    if augment and (gaps := np.isnan(table.vectors)).any():  # where a sensor channel was missing
        np.copyto(table.vectors, np.ma.array(table.vectors, mask=gaps).mean(axis=0), where=gaps)
    return table, [take for takes in describer.takes for take in takes]


class _Describer:
    def __init__(
        self,
        extractor: Extractor,
        examples: Sequence[Example],
        classes: tuple[str, ...],
        augment: bool,
    ) -> None:
        self.augment = augment
        self.extractor, self.examples, self.classes = extractor, examples, classes
        self.plain = (
            replace(extractor, views=()) if isinstance(extractor, AudioExtractor) else extractor
        )
        self.groups = np.unique([example.group for example in examples], return_inverse=True)[1]
        sources = [example.source for example in examples]
        rates = [source.rate for source in sources if not isinstance(source, Readings)]
        self.variants = Variants(extractor, rates)
        if isinstance(extractor, SensorExtractor) and extractor.whole:
            # Cases of one length are aligned in time, which other speeds would only blur.
            lengths = {len(source.times) for source in sources if isinstance(source, Readings)}
            self.augment = augment and len(lengths) > 1
        recordings = Counter(
            label for example in examples for label in {span.label for span in example.spans}
        )
        budget = _WIDE_WINDOW_BUDGET if "shape" in extractor.features else _WINDOW_BUDGET
        excerpts = budget / windows_per_excerpt(extractor) / len(classes)
        excerpts = max(excerpts, _LEAST_EXCERPTS_PER_CLASS)
        self.shares = {label: excerpts / count for label, count in recordings.items()}
        self.quotas = {label: math.ceil(share) for label, share in self.shares.items()}
        self.takes: list[list[Take]] = [[] for _ in examples]
        self.kept = [0.0] * len(examples)
        if augment and isinstance(extractor, AudioExtractor):
            most = [
                sum(self._quotas(one).values()) * windows_per_excerpt(extractor) for one in examples
            ]
            self.kept = shares_to_keep(extractor, examples, most, len(classes))

    def _quotas(self, example: Example) -> dict[str, int]:
        quotas = {span.label: self.quotas[span.label] for span in example.spans}
        return quotas | {UNMARKED_TIME: max(quotas.values(), default=min(self.quotas.values()))}

    def example(self, index: int) -> list[WindowTable]:
        example, random = self.examples[index], np.random.default_rng(index)
        excerpts = pick_excerpts(self.extractor, example, self._quotas(example), random)
        if example.spans and not excerpts:
            raise InputError("it has no samples where its labels are")
        if self.kept[index]:
            self._keep(index, excerpts)
        if example.spans and all(span.absent for span in example.spans):
            return []  # it may hold any other class, so the k-NNs can learn nothing from it
        # A class with more recordings than its budget has variety enough without altering them all.
        alter = self.augment and any(
            random.random() < self.shares[span.label] for span in example.spans
        )
        originals, altered = [], []
        for excerpt in excerpts:
            originals.append(self._described(self.variants.original(excerpt), excerpt.start_s))
            for variant in self.variants.altered(excerpt, random) if alter else []:
                altered.append(self._described(variant, excerpt.start_s))
        numbers = [n for n, span in enumerate(example.spans) if not span.absent]
        marked = tuple(example.spans[number] for number in numbers)
        labels = np.array([self.classes.index(span.label) for span in marked] + [len(self.classes)])
        places = np.array([*numbers, UNMARKED])
        return [
            WindowTable(
                *(part.vectors[rows], part.levels[rows], labels[spans]),
                *(np.full(len(rows), index), places[spans], np.full(len(rows), self.groups[index])),
                *(np.full(len(rows), number < len(originals)), learnable),
            )
            for number, (part, rows, spans, learnable) in enumerate(
                label_windows(self.extractor, Timeline(marked), originals, altered)
            )
        ]

    def _keep(self, index: int, excerpts: list[Excerpt]) -> None:
        example, random = self.examples[index], np.random.default_rng(index)
        count = int(self.kept[index] * len(excerpts) + random.random())
        for place in sorted(random.permutation(len(excerpts))[:count]):
            take = take_of(self.extractor, example, excerpts[place], self.classes)
            if take.samples.any():
                self.takes[index].append(
                    replace(take, example=index, group=int(self.groups[index]))
                )

    def _described(self, variant: Variant, start_s: float) -> Described:
        extractor = self.extractor
        centres = np.arange(variant.stretch.windows) * extractor.hop_s + extractor.window_s / 2
        vectors, levels, _, _ = self.plain.describe([variant.stretch])
        return Described(vectors, levels, start_s + centres * variant.speed)

    def synthetic(self) -> list[WindowTable]:
        """One window of each of many noises, which belong to no class. Sensors have none."""
        extractor, random = self.extractor, np.random.default_rng(0)
        if not (self.augment and isinstance(extractor, AudioExtractor)):
            return []
        length = max(1 << (extractor.window_stop(0, extractor.rate) - 1).bit_length(), 4096)
        parts = []
        for sound in range(_SYNTHETIC_SOUNDS):
            samples = NOISES[sound % len(NOISES)](length, random)
            heard = extractor.rate * random.choice([1, 1, 1, 0.726, 0.5])
            parts.append(
                self.plain.describe([Stretch(samples, extractor.rate, 0, 0, 1, heard)])[:2]
            )
        vectors, levels = map(np.concatenate, zip(*parts, strict=True))
        count = len(parts)
        return [
            WindowTable(
                *(vectors, levels, np.full(count, len(self.classes)), np.full(count, SYNTHETIC)),
                *(np.zeros(count, int), -1 - np.arange(count), *np.ones((2, count), bool)),
            )
        ]
