"""The rule language: what parses, what it means, and what a mistake is told."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from svbrd.rules.behaviour import vocabulary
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


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 60))
def test_smoothing_matches_a_centred_rolling_mean(seed, count, half):
    random = np.random.default_rng(seed)
    gap = pd.Series(random.normal(30, 5, count)).where(random.random(count) > 0.2)
    windows = windows_of({"gap": gap}, {"gap": np.arange(70.0)})
    found = evaluate.samples_of(parse(f"smooth(gap, {half / 5})"), windows)[0, :count]
    expected = gap.rolling(2 * half + 1, min_periods=1, center=True).mean().where(gap.notna())
    np.testing.assert_allclose(found, expected)


def test_a_ratio_to_the_spread_of_a_constant_is_unknown():
    assert np.isnan(value("mean(speed) / std(smooth(speed, 2))", speed=[13.7] * 80))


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


def wave(seed, count=900):
    noise = np.random.default_rng(seed).normal(size=count)
    return signal.sosfiltfilt(signal.butter(2, 0.1, output="sos"), noise)


@settings(max_examples=25)
@given(st.floats(0.2, 3), st.floats(-170, 170), st.sampled_from([0.1, 0.2, 0.5]))
def test_gain_and_phase_of_a_tone(gain, phase, hertz):
    angle = 2 * np.pi * hertz * np.arange(900) / 10
    other = np.sin(4 * angle)
    both = {"gap": np.sin(angle) + other, "speed": gain * np.sin(angle - np.radians(phase)) - other}
    found = [value(f"{f}(speed, gap, {hertz})", **both) for f in ("gain_at", "phase_at")]
    assert found == pytest.approx([gain, phase], abs=0.02)
    assert value(f"coherence(speed, gap, {hertz})", **both) == pytest.approx(1, abs=0.01)


def test_unrelated_signals_are_not_coherent_and_a_part_of_a_cycle_tells_nothing():
    assert value("coherence(speed, gap, 0.3)", speed=wave(0), gap=wave(1)) < 0.2
    assert np.isnan(value("gain_at(speed, gap, 0.1)", speed=wave(0, 90), gap=wave(1, 90)))


def test_bandpass_keeps_the_tone_inside_it_and_detrend_leaves_no_slope():
    t = np.arange(1200) / 10
    inside = np.sin(2 * np.pi * 0.3 * t)
    mixed = inside + np.sin(2 * np.pi * 0.03 * t) + np.sin(2 * np.pi * 1.5 * t) + 5 + t / 9
    assert value("std(bandpass(speed, 0.15, 0.5) - gap)", speed=mixed, gap=inside) < 0.05
    mixed[100:300] = NAN
    line = np.polyval(np.polyfit(t[~np.isnan(mixed)], mixed[~np.isnan(mixed)], 1), t)
    assert value("max(abs(detrend(speed) - gap))", speed=mixed, gap=mixed - line) < 1e-6


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(0, 20))
def test_a_fit_finds_its_own_lag_beside_a_stronger_input(seed, steps):
    cause = wave(seed, 300)
    other = np.roll(cause, 9) + wave(seed + 1, 300)
    signals = {"accel": 5 * other - np.roll(cause, 2 * steps), "rel_speed": cause, "gap": other}
    assert value("delay(accel, rel_speed, gap)", **signals) == pytest.approx(steps / 5)
    fit = "gain(accel, lag(rel_speed, delay(accel, rel_speed, gap)), gap)"
    assert value(fit, **signals) == pytest.approx(-1, abs=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(40, 120))
def test_the_forecast_error_matches_two_fits_by_numpy(seed, count):
    y, a, b = np.random.default_rng(seed).standard_normal((3, count)).cumsum(axis=1)
    design, halves = (
        np.column_stack([a, b, np.ones(count)]),
        np.split(np.arange(count), [count // 2]),
    )
    misses = [
        y[other] - design[other] @ np.linalg.lstsq(design[own], y[own])[0]
        for own, other in (halves, halves[::-1])
    ]
    expected = np.sqrt(np.mean(np.concatenate(misses) ** 2))
    found = value("forecast_error(accel, gap, speed)", accel=y, gap=a, speed=b)
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_rolling_fit_shows_a_gain_that_changes():
    signals = {"rel_speed": wave(0, 400), "accel": wave(0, 400) * np.repeat([0.2, 0.7], 200)}
    ends = [value(f"{f}(rolling(gain(accel, rel_speed), 8))", **signals) for f in ("first", "last")]
    assert ends == pytest.approx([0.2, 0.7])
    assert np.isnan(value("mean(rolling(mean(accel), 41))", **signals))


def test_each_event_counts_once_and_only_if_its_stretch_fits():
    leader, own = np.zeros((2, 300))
    leader[[*range(5), *range(50, 60), 63, *range(150, 160), 290]] = -1
    own[[*range(58, 90), *range(170, 200)]] = -1
    times = "each(duration(accel == 0), leader_accel < 0, 3)"
    found = [
        value(f"{f}({times})", accel=own, leader_accel=leader) for f in ("first", "last", "mean")
    ]
    assert found == pytest.approx([0.8, 2, 1.4])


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
    others = (
        *("mean(lag(accel, 1))", "share(mean(accel) > accel)", "phase_at(accel, gap, 0.3)"),
        *("mean(lag(accel, delay(accel, gap)))", "last(detrend(gap))", "trend(gap)"),
    )
    nodes = [*(b.tree for b in vocabulary(names)), *map(parse, others)]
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
        ("std(rolling(accel, 5)) > 0", "needs a summary", "accel"),
        ("std(rolling(min(rolling(max(gap), 2)), 5)) > 0", "inside", "min(rolling(max(gap), 2))"),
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
