"""The rule language: what parses, what it means, and what a mistake is told."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from svbrd.agent.search.catalogue import catalogue
from svbrd.rules.language import measurer as evaluate
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.measurer import Measurer, measure_all
from svbrd.rules.language.operations import OPERATIONS
from svbrd.rules.language.parser import RuleError, parse, parse_condition
from svbrd.rules.language.words import in_words, unit_of
from svbrd.rules.rule import Rule
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

NAN = np.nan


def windows_of(*tracks):
    """One window for each dict of signals, exactly as given."""
    frames = [pd.DataFrame(track) for track in tracks]
    rows = pd.concat(frames, ignore_index=True)
    rows = rows.astype({n: "category" if n in ("signal", "lane") else float for n in rows})
    return cut(Tracks(rows, np.cumsum([0, *map(len, frames)])), "pass")


def value(text, **signals):
    return measure_all([parse(text)], windows_of(signals))[0, 0]


ACCEL = [0, -4, -4, 0, 1, -5, NAN, 2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mean(accel)", -10 / 7),
        ("std(accel, where=accel > 0)", 0.5),
        ("min(accel)", -5),
        ("span(accel)", 7),
        ("median(accel)", 0),
        ("quantile(accel, 0.25)", -4),
        ("last(accel) - first(accel)", 2),
        ("events(accel < -3)", 2),
        ("events(accel < -3, where=accel > -4.5)", 1),
        ("duration(accel < -3)", 0.3),
        ("longest(accel < -3)", 0.2),
        ("longest(accel > 9)", 0),
        ("share(accel < -3)", 3 / 7),
        ("any(accel > 1.5)", 1),
        ("crossings(accel)", 2 / 0.5),
        ("max(change(accel, 0.1))", 4),
        ("first(lag(accel, -0.1))", -4),
        ("first(smooth(accel, 0.2))", -2),
        ("mean(accel, where=before(accel < -4.5, 0.2))", 0.5),
        ("mean(accel, where=after(accel == -4, 0.1))", 0),
        ("max(accel - mean(accel))", 2 + 10 / 7),
        ("abs(min(accel)) ** 2 / 5", 5),
        ("-6 < min(accel) < -4", 1),
        ("mean(accel, where=accel > 9)", NAN),
        ("mean(accel) / 0", NAN),
        ("mean(gap) > 0", NAN),
        ("events(gap > 0)", NAN),
        ("not mean(gap) > 0", NAN),
        ("mean(gap) > 0 and mean(accel) > 0", 0),
        ("mean(gap) > 0 and mean(accel) < 0", NAN),
        ("mean(gap) > 0 or mean(accel) < 0", 1),
    ],
)
def test_values_worked_out_on_paper(text, expected):
    assert value(text, accel=ACCEL) == pytest.approx(expected, nan_ok=True)


def test_categories_and_flags():
    signals = {
        "signal": ["red", "red", "green", None],
        "lane_change": [0, 1, 1, 0],
        "speed": [1, 2, 6, 9],
    }
    assert value("mean(speed, where=signal == 'red')", **signals) == 1.5
    assert value("share(signal != 'yellow')", **signals) == 1
    assert value("mean(speed, where=lane_change and signal == 'green')", **signals) == 6
    assert np.isnan(value("share(lane == 'EB-1')", **signals))


@given(st.integers(0, 10_000), st.integers(30, 120))
def test_statistics_match_scipy(seed, count):
    random = np.random.default_rng(seed)
    y, a, b = random.standard_normal((3, count)) + np.array([[0], [30], [-2]])
    y += 0.5 * a
    y[random.random(count) < 0.1] = NAN
    known, signals = ~np.isnan(y), {"accel": y, "gap": a, "speed": b}
    design = np.column_stack([a, b, np.ones(count)])[known]
    slopes, (left,), *_ = np.linalg.lstsq(design, y[known])
    late = known & (np.arange(count) >= 7)
    expected = {
        "skew(accel)": stats.skew(y[known]),
        "kurtosis(accel)": stats.kurtosis(y[known], fisher=False),
        "iqr(accel)": stats.iqr(y[known]),
        "trend(accel)": stats.linregress(np.flatnonzero(known) / 10, y[known]).slope,
        "corr(accel, lag(gap, 0.7))": stats.pearsonr(y[late], np.roll(a, 7)[late]).statistic,
        "gain(accel, gap, speed)": slopes[0],
        "r2(accel, gap, speed)": 1 - left / known.sum() / y[known].var(),
        "residual(accel, gap, speed)": np.sqrt(left / known.sum()),
    }
    assert {text: value(text, **signals) for text in expected} == pytest.approx(expected, abs=1e-6)


def test_delay_and_band_power_find_what_was_put_in():
    t = np.arange(600) / 10
    leader = signal.sosfiltfilt(
        signal.butter(2, 0.1, output="sos"), np.random.default_rng(0).normal(size=600)
    )
    both = {"accel": np.roll(leader, 14), "leader_accel": leader}
    assert value("delay(accel, leader_accel)", **both) == 1.4
    assert value("best_corr(accel, leader_accel)", **both) == pytest.approx(1)
    tones = 2 * np.sin(2 * np.pi * 0.3 * t) + np.sin(2 * np.pi * 1.5 * t)
    assert value("band_power(accel, 0.2, 0.4)", accel=tones) == pytest.approx(2, rel=0.01)
    assert value("band_share(accel, 1, 2)", accel=tones) == pytest.approx(0.2, rel=0.01)


def test_a_constant_signal_has_no_correlation_or_shape():
    flat = {"accel": np.zeros(50), "speed": np.full(50, 13.3)}
    for text in (
        "corr(accel, speed)",
        "r2(accel, speed)",
        "skew(speed)",
        "band_share(speed, 0, 1)",
    ):
        assert np.isnan(value(text, **flat)), text
    assert value("band_power(speed, 0, 1)", **flat) == 0


def test_no_rule_sees_a_jerk_that_is_only_noise():
    assert np.isnan(value("std(jerk)", jerk=[20, -30, 25], jerk_noise=[27] * 3))
    assert value("max(jerk)", jerk=[20, -30, 25], jerk_noise=[0.1] * 3) == 25


def test_a_value_does_not_depend_on_the_other_windows():
    random = np.random.default_rng(1)
    names = [s.name for s in SIGNALS.values() if s.kind == "number"]
    tracks = [
        {name: random.normal(size=n).cumsum() / 5 for name in names} for n in (3, 47, 130, 300)
    ]
    nodes = [*catalogue(names), parse("mean(lag(accel, 1))"), parse("share(mean(accel) > accel)")]
    alone = np.hstack([measure_all(nodes, windows_of(track)) for track in tracks])
    np.testing.assert_allclose(measure_all(nodes, windows_of(*tracks)), alone, rtol=1e-5, atol=1e-6)


def test_a_shared_subexpression_is_computed_once(monkeypatch):
    calls, std = [], OPERATIONS["std"]
    monkeypatch.setitem(evaluate.OPERATIONS, "std", lambda x: calls.append(1) or std(x))
    nodes = [parse("std(accel) / 2"), parse("(std( accel )) + mean(accel)")]
    assert measure_all(nodes, windows_of({"accel": [1, 3]}))[:, 0].tolist() == [0.5, 3]
    assert len(calls) == 1


def test_a_rule_applies_only_in_its_context():
    rule = Rule(
        condition="max(accel) > 1",
        context="mean(speed) > 5",
        favours="AV",
        origin="person",
        kind="numerical",
    )
    tracks = [{"accel": [a], "speed": [v]} for a, v in ((2, 9), (0, 9), (2, 1), (2, NAN))]
    np.testing.assert_array_equal(Measurer(windows_of(*tracks)).outcome(rule), [1, 0, NAN, NAN])


@pytest.mark.parametrize(
    ("text", "message", "underlined"),
    [
        ("std(jrek) < 1", "Did you mean jerk?", "jrek"),
        ("mean(THW) > 2", "Did you mean headway?", "THW"),
        ("sigma(jerk) < 1", "Did you mean std?", "sigma"),
        ("any(signal == 'rde')", "Did you mean red?", "'rde'"),
        ("any(signal == red)", "in quotes", "red"),
        ("any(lane == 'é') and mean(sped) > 1", "Did you mean speed?", "sped"),
        ("corr(accel) > 0", "corr(y, x)", "corr(accel)"),
        ("events(accel) > 0", "A condition is needed", "accel"),
        ("mean(mean(accel)) > 0", "already one value", "mean(accel)"),
        ("mean(lag(accel, 999)) > 0", "from -60 to 60", "999"),
        ("mean(lag(accel, 0.25)) > 0", "multiple of 0.1", "0.25"),
        ("std(jerk, when=accel < 0) < 1", "where=", "when=accel < 0"),
        ("mean(signal) > 0", "Text can only", "signal"),
        ("mean(speed) > 1e999", "too large", "1e999"),
        ("mean(speed) > 1 # or not", "no meaning", "#"),
        ("speed.__class__ > 0", "not part of the rule language", "speed.__class__"),
        ("__import__('os') > 0", "no function", "__import__"),
    ],
)
def test_a_mistake_is_pointed_at(text, message, underlined):
    with pytest.raises(RuleError) as error:
        parse_condition(text)
    said, shown, marks = str(error.value).split("\n")
    assert message in said
    assert shown[marks.index("^") : marks.rindex("^") + 1] == underlined


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jerk < 1", "Summarise it"),
        ("std(jerk)", "not true or false"),
        ("1 < 2", "reads no signal"),
        (" ", "empty"),
        ("std(jerk) < 0.8 m/s3", "without units"),
        ("mean(speed) > 1 and " * 100, "1000 characters"),
        ("-" * 900 + "mean(speed) > 1", "30 levels"),
        ("(" * 400 + "1" + ")" * 400, "Cannot read"),
        ("mean(speed) > " + "9" * 400, "too large"),
        ("mean(speed)\x00 > 1", "no meaning"),
        ("1 < (" * 14 + "mean(speed)" + ") < 2" * 14, "too many parts"),
    ],
)
def test_what_is_no_rule_is_refused(text, message):
    with pytest.raises(RuleError, match=message):
        parse_condition(text)


numbers = st.recursive(
    st.sampled_from(["speed", "accel", "gap", "2", "-0.5", "1e-3", "turn"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "**", "<", "=="]), inner).map(
            lambda parts: "({}) {} ({})".format(*parts)
        ),
        st.tuples(st.sampled_from(["-", "abs", "mean", "std", "log", "share", "not "]), inner).map(
            lambda parts: "{}({})".format(*parts)
        ),
        st.tuples(inner, inner).map(lambda parts: "corr({}, gap, where=({}) > 0)".format(*parts)),
    ),
    max_leaves=6,
)


def shape_of(node):
    return node.op, node.value, [shape_of(arg) for arg in node.args]


@settings(max_examples=300)
@given(numbers)
def test_the_text_shown_is_the_tree_evaluated(text):
    try:
        node = parse_condition(f"mean(speed + ({text})) > 0")
    except RuleError:
        return
    assert shape_of(parse(node.text)) == shape_of(node)
    windows = windows_of({"speed": np.arange(9), "accel": np.sin(np.arange(9)), "turn": [0] * 9})
    np.testing.assert_array_equal(Measurer(windows).value(node), measure_all([node], windows)[0])
    assert in_words(node)


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(
            [*FUNCTIONS, "speed", "signal", "where=", "'red'", "and", "not", "1", "0.5"]
        )
        | st.sampled_from('((()))<>=,*-.[]:"\\é\n'),
        max_size=14,
    ).map(" ".join)
)
def test_any_text_is_a_rule_or_a_rule_error(text):
    try:
        assert parse_condition(text).kind == "condition"
    except RuleError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("std(jerk)", "m/s3"),
        ("std(jerk) / std(accel)", "1/s"),
        ("gain(accel, gap, speed)", "1/s2"),
        ("band_power(accel, 0, 1)", "m2/s4"),
        ("r2(accel, gap)", ""),
        ("mean(density) + 1", "veh/km"),
    ],
)
def test_units(text, unit):
    assert unit_of(parse(text)) == unit


def test_words():
    assert in_words(parse("1.2 > std(jerk, where=accel < -0.2)")) == (
        "the spread of jerk (while acceleration is below -0.2 m/s2) is below 1.2 m/s3"
    )
