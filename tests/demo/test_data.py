import random

import pytest

from stream_app.demo.data import hold_out
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Span


def example(label, group):
    return Example(f"{label} {group}", None, (Span(label),), group)


@pytest.mark.parametrize("seed", range(20))
def test_no_group_is_on_both_sides_and_every_class_is_learned(seed):
    chance = random.Random(seed)
    examples = [example(chance.choice("abcdefgh"), str(chance.randrange(25))) for _ in range(40)]
    examples.append(example("rare", "0"))
    learned, held = hold_out(examples)
    assert held
    assert len(learned) + len(held) == len(examples)
    assert not {e.group for e in learned} & {e.group for e in held}
    assert {e.spans for e in learned} == {e.spans for e in examples}


def test_a_fifth_of_each_class_is_played():
    _, held = hold_out([example(label, f"{label}{n}") for label in "ab" for n in range(10)])
    assert sorted(e.spans[0].label for e in held) == ["a", "a", "b", "b"]


def test_one_group_per_class_leaves_nothing_to_play():
    with pytest.raises(StridulaError, match="two recordings or more"):
        hold_out([example("a", "1"), example("a", "1"), example("b", "2")])
