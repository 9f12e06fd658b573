"""The vocabulary can be read by a person and measured on data."""

import re

import numpy as np
import pytest

from svbrd.api.demo import DEMO_DATA, DEMO_SCENE
from svbrd.rules.behaviour import DIMENSIONS, behaviour_named, behaviour_of, vocabulary
from svbrd.rules.language.measurer import measure_all
from svbrd.rules.language.parser import RuleError
from svbrd.rules.language.words import unit_of
from svbrd.trajectories.source import Source, load
from svbrd.trajectories.windows import cut

VARIANTS = [variant for behaviour in vocabulary() for variant in behaviour.variants()]


def test_names_and_sentences_hold_no_code_and_take_no_side():
    for b in VARIANTS:
        assert len(b.name) <= 34 and len(b.sentence) <= 75, b.name
        assert not re.search(r"[_(){}<>=*]|\b(AV|HDV|human)", b.name + b.sentence), b.name
        assert b.sentence.endswith(".") and ". " not in b.sentence, b.name


def test_no_two_share_a_name_or_an_expression():
    assert all(behaviour_named(b.name.upper()) == b for b in vocabulary())
    assert len({b.tree.text for b in VARIANTS}) == len(VARIANTS)


def test_a_declared_unit_is_that_of_the_expression():
    for b in VARIANTS:
        in_percent = b.expression.startswith("100 * ")
        derived = unit_of(b.tree)
        derived = "%" + derived.removeprefix("1") if in_percent else derived
        assert b.unit == derived or (not b.unit and "s2/m" in derived.replace("3", "2")), b.name


def test_it_covers_the_dimensions_the_papers_table_and_a_log_with_no_leader():
    assert {b.dimension for b in vocabulary()} == set(DIMENSIONS)
    assert len({b.published.row for b in vocabulary() if b.published}) == 9
    assert len(vocabulary(["speed", "accel", "jerk"])) >= 20


def test_a_parameter_changes_the_sentence_with_the_expression():
    default, other = behaviour_named("holds its time-gap").variants()
    assert "5%" in default.sentence and "3%" in other.sentence and "3 / 100" in other.expression
    assert default.expression == behaviour_named("Holds its time gap").expression


def test_every_behaviour_varies_on_the_simulated_intersection():
    windows = cut(load(Source([DEMO_DATA], scene=DEMO_SCENE)), "pass")
    brief = [b for b in VARIANTS if not b.whole_run]
    values = measure_all([b.tree for b in brief], windows)
    assert [b.name for b, v in zip(brief, values, strict=True) if not np.nanstd(v) > 0] == []


def test_a_typed_expression_gets_words_a_unit_and_a_dimension():
    typed = behaviour_of("std( gap )")
    assert (typed.expression, typed.sentence) == ("std( gap )", "The spread of gap.")
    assert (typed.unit, typed.dimension, typed.origin) == ("m", "interaction", "person")
    with pytest.raises(RuleError, match=r"mean\(gap\)"):
        behaviour_of("gap")
