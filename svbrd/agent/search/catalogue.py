"""The measures that the search explores, along the paper's six dimensions of behaviour.

Most describe control and not circumstance: how a vehicle answers its leader, and the shape of its
pedal work. Ratios and fits among them have no unit, which helps a rule hold at another site.
"""

from collections.abc import Iterable, Iterator

from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node

_BANDS = ((0, 0.05), (0.05, 0.1), (0.1, 0.2), (0.2, 0.4), (0.4, 0.8))

# What a context may set a bound on: the circumstances in which a rule holds.
CONTEXTS = ("mean(speed)", "mean(headway)", "std(leader_accel)", "mean(density)")


def catalogue(signals: Iterable[str]) -> list[Node]:
    """The measures that these signals allow."""
    families = (_speed, _smoothness, _interaction, _controller, _lateral, _signal_response)
    nodes = {node.text: node for family in families for node in map(parse, family())}
    available = set(signals)
    return [node for node in nodes.values() if node.signals <= available]


def _lag(signal: str, seconds: float) -> str:
    return f"lag({signal}, {seconds})" if seconds else signal


def _speed() -> Iterator[str]:
    yield from (f"{statistic}(speed)" for statistic in ("mean", "max", "std", "skew", "kurtosis"))
    yield "std(speed) / mean(speed)"
    yield "std(accel) / std(speed)"
    yield "mean(accel)"
    # A cruise control holds its set speed more exactly than a foot can.
    yield "share(abs(speed - median(speed)) < 0.1)"
    yield "share(speed > max(speed) - 0.15)"
    for limit in (0.05, 0.1, 0.2):
        yield f"share(abs(accel) < {limit})"
        yield f"longest(abs(accel) < {limit})"


def _smoothness() -> Iterator[str]:
    for signal in ("accel", "jerk"):
        for statistic in ("std", "iqr", "min", "max", "skew", "kurtosis", "crossings"):
            yield f"{statistic}({signal})"
        yield f"mean(abs({signal}))"
        yield f"median(abs({signal}))"
        yield f"median(abs({signal})) / std({signal})"
        yield f"max({signal}) / span({signal})"
        yield f"share({signal} > 0)"
        yield from (f"min(smooth(abs({signal}), {seconds}))" for seconds in (3, 6, 12))
        yield from (f"band_share({signal}, {low}, {high})" for low, high in _BANDS)
    yield from (f"band_power(accel, {low}, {high})" for low, high in _BANDS)
    for phase in ("accel < -0.2", "accel > 0.2", "abs(accel) < 0.2"):
        yield f"std(jerk, where={phase})"
    for phase in ("accel < 0", "accel > 0"):
        yield f"std(accel, where={phase})"
        yield f"mean(accel, where={phase})"
    yield from (f"events(accel < {-limit})" for limit in (0.2, 1, 2, 3))
    yield from (f"events(accel > {limit})" for limit in (1, 2.5))
    yield from ("events(jerk < -0.3)", "events(jerk > 0.3)")
    yield from (f"share(abs(jerk) < {limit})" for limit in (0.1, 0.2))
    yield "std(jerk) / std(accel)"
    yield "median(abs(jerk)) / median(abs(accel))"
    yield "std(jerk, where=accel < 0) / std(jerk, where=accel > 0)"
    yield "std(jerk, where=abs(accel) < 0.2) / std(jerk)"
    yield "corr(abs(jerk), abs(accel))"
    yield "corr(abs(jerk), accel)"
    yield from (f"corr(accel, lag(accel, {seconds}))" for seconds in (1, 2, 3, 5, 8))
    yield from (f"corr(jerk, lag(jerk, {seconds}))" for seconds in (1, 1.5, 2.5))
    # Pedal work: a foot lifts and coasts, and moves in steps.
    yield "share(-0.6 < accel < -0.15)"
    yield "share(-0.6 < accel < -0.15 and abs(jerk) < 0.1)"
    yield "share(accel < 0.8 * min(accel))"
    yield "share(accel > 0.8 * max(accel))"
    yield "median(abs(change(accel, 2)))"
    for seconds in (4, 8):
        quick = f"accel - smooth(accel, {seconds})"
        yield from (f"median(abs({quick}))", f"kurtosis({quick})", f"crossings({quick})")
        yield f"median(abs({quick})) / std(accel)"


def _interaction() -> Iterator[str]:
    for signal in ("gap", "headway"):
        yield from (f"{statistic}({signal})" for statistic in ("mean", "min", "std"))
        yield f"std({signal}) / mean({signal})"
    for signal in ("rel_speed", "inverse_ttc"):
        yield from (f"{statistic}({signal})" for statistic in ("std", "min", "max", "skew"))
        yield f"median(abs({signal}))"
        yield f"std(accel) / std({signal})"
    yield "crossings(rel_speed)"
    yield "std(jerk) / std(rel_speed)"
    yield "mean(abs(accel)) / mean(abs(rel_speed))"
    yield from (f"band_share(rel_speed, {low}, {high})" for low, high in _BANDS[:3])
    # Keeping a time gap.
    yield "median(abs(change(headway, 2)))"
    yield "median(abs(change(headway, 2))) / mean(headway)"
    yield "share(abs(headway / median(headway) - 1) < 0.03)"
    yield "min(smooth(abs(rel_speed), 6))"
    yield "corr(headway, speed)"
    for calm in ("abs(rel_speed) < 0.3", "abs(accel) < 0.1"):
        yield f"share({calm})"
        yield f"std(headway, where={calm}) / mean(headway)"
    yield "std(accel, where=abs(rel_speed) < 0.3)"
    yield "std(accel, where=abs(rel_speed) < 0.3) / std(accel)"
    yield "std(rel_speed, where=abs(accel) < 0.1) / std(rel_speed)"
    # Amplifying the leader's oscillation.
    for own in ("speed", "rel_speed", "gap"):
        yield f"std({own}) / std(leader_speed)"
    for own in ("accel", "jerk", "rel_speed", "headway"):
        yield f"std({own}) / std(leader_accel)"
    for extreme in ("min", "max"):
        yield from (f"{extreme}({s}) - {extreme}(leader_{s})" for s in ("speed", "accel"))
    for low, high in _BANDS[:4]:
        yield f"band_power(accel, {low}, {high}) / band_power(leader_accel, {low}, {high})"
    # Answering the leader, and how late.
    answers = (
        *(("accel", cause) for cause in ("leader_accel", "rel_speed", "gap", "headway")),
        *(("speed", cause) for cause in ("leader_speed", "gap")),
        ("jerk", "leader_accel - accel"),
        ("jerk", "change(leader_accel, 1)"),
    )
    for answer, cause in answers:
        yield from (f"corr({answer}, {_lag(cause, seconds)})" for seconds in (0, 1, 2, 3))
        if cause != "gap":
            yield f"best_corr({answer}, {cause})"
            yield f"delay({answer}, {cause})"
    yield "corr(accel, lag(leader_accel, -1))"
    yield "corr(abs(jerk), abs(leader_accel))"
    yield "corr(abs(accel), abs(rel_speed))"
    yield from (f"share(accel * {_lag('rel_speed', seconds)} > 0)" for seconds in (0, 1))
    yield "share(accel * lag(leader_accel, 2) > 0)"
    yield "share(jerk * lag(leader_accel - accel, 1) > 0)"
    yield "share(accel < -0.1, where=lag(rel_speed, 1) > 0.2)"
    yield "share(accel > 0.1, where=lag(rel_speed, 1) < -0.2)"
    yield "share(accel < 0, where=lag(rel_speed, 1) > 0 and headway > mean(headway))"
    yield "share(accel > 0, where=lag(rel_speed, 1) < 0 and headway < mean(headway))"
    for seconds in (2, 4):
        yield f"corr(change(accel, {seconds}), lag(change(rel_speed, {seconds}), 1))"
        yield f"corr(change(accel, {seconds}), lag(change(leader_accel, {seconds}), 2))"
    for seconds in (4, 8):
        quick = f"accel - smooth(accel, {seconds})"
        for cause in ("rel_speed", "leader_accel"):
            yield f"best_corr({quick}, {cause} - smooth({cause}, {seconds}))"
        yield f"std({quick}) / std(leader_accel - smooth(leader_accel, {seconds}))"
        yield f"median(abs({quick})) / median(abs(rel_speed))"


def _controller() -> Iterator[str]:
    """How well a linear controller explains the vehicle, and with what gains."""
    for seconds in (0, 1, 2):
        closing, ahead = _lag("rel_speed", seconds), _lag("leader_accel", seconds)
        yield f"r2(accel, {closing}, headway)"
        yield f"r2(accel, {closing}, {ahead})"
        yield f"r2(jerk, accel, {ahead})"
        yield f"gain(accel, {closing})"
        for inputs in (f"{closing}, gap, speed", f"{ahead}, {closing}, gap, speed"):
            yield from (f"{fit}(accel, {inputs})" for fit in ("r2", "residual", "gain"))
            yield from (f"{fit}(jerk, {inputs}, accel)" for fit in ("r2", "gain"))
        yield f"residual(accel, {closing}, gap, speed) / std(rel_speed)"
        yield f"residual(accel, {closing}, gap, speed) / std(leader_accel)"
        yield f"gain(accel, gap, {closing}, speed)"
        yield f"gain(accel, speed, {closing}, gap)"
    inputs = "lag(rel_speed, 1), gap, speed"
    yield f"gain(accel, {inputs}) * mean(headway)"
    yield f"gain(jerk, accel, {inputs})"
    yield f"residual(jerk, accel, {inputs})"
    yield "r2(accel, rel_speed, lag(rel_speed, 1), lag(rel_speed, 2), gap, speed)"
    yield "r2(accel, lag(leader_accel, 1), lag(leader_accel, 2), lag(leader_accel, 4))"
    # A controller is linear only while it has its target and is not at its limits.
    phases = (
        *("rel_speed < 0", "rel_speed > 0", "accel < 0", "accel > 0", "abs(accel) < 0.3"),
        *("abs(rel_speed) < 0.5", "abs(jerk) < 0.15", "headway < median(headway)"),
    )
    for phase in phases:
        yield f"corr(accel, lag(rel_speed, 1), where={phase})"
        yield from (f"{fit}(accel, {inputs}, where={phase})" for fit in ("r2", "residual", "gain"))
    # How steady the gain is, between closing in and falling back.
    yield (
        "abs(gain(accel, lag(rel_speed, 1), where=rel_speed < 0)"
        " - gain(accel, lag(rel_speed, 1), where=rel_speed > 0))"
    )
    for spacing in ("gap, speed, rel_speed, accel", "headway, rel_speed, accel"):
        yield from (f"{fit}({spacing})" for fit in ("r2", "residual", "gain"))
    yield "residual(gap, speed, rel_speed, accel) / mean(gap)"
    yield "gain(gap, speed, rel_speed, accel) / mean(headway)"
    yield from (f"{fit}(rel_speed, accel, jerk)" for fit in ("r2", "residual"))
    # A few seconds are too short to fit gains, so typical ones are tried as they are.
    for gain in (0.15, 0.3, 0.5):
        miss = f"accel - {gain} * lag(rel_speed, 1)"
        yield from (f"median(abs({miss}))", f"iqr({miss})", f"min(smooth(abs({miss}), 6))")
        yield f"std({miss}) / std(accel)"
        yield f"mean(abs({miss})) / mean(abs(rel_speed))"
        yield f"corr({miss}, headway)"
        yield f"std(jerk - {gain} * lag(leader_accel - accel, 1)) / std(jerk)"


def _lateral() -> Iterator[str]:
    for signal in ("lateral_offset", "lateral_speed", "lateral_accel"):
        yield from (f"std({signal})", f"mean(abs({signal}))", f"max(abs({signal}))")
        yield f"crossings({signal} - mean({signal}))"
        yield f"std({signal}, where=not lane_change)"
        yield f"median(abs({signal}), where=speed > 2)"
    yield "mean(lateral_offset)"
    yield "std(lateral_offset, where=not lane_change and not turn)"
    yield "events(lane_change)"
    yield "duration(lane_change) / events(lane_change)"
    yield "max(abs(lateral_speed), where=lane_change)"
    yield "max(abs(lateral_speed) / speed, where=lane_change)"
    yield "span(speed, where=lane_change)"
    yield "min(headway, where=lane_change)"
    yield "mean(accel, where=before(lane_change, 2))"
    yield from ("max(abs(lateral_accel), where=turn)", "mean(speed, where=turn)")


def _signal_response() -> Iterator[str]:
    nearing = "stop_line_distance > 0"
    for light in ("red", "yellow", "green"):
        lit = f"signal == '{light}'"
        for statistic in ("mean(speed", "mean(accel", "min(accel", "max(accel", "std(jerk"):
            yield f"{statistic}, where={lit})"
        yield f"min(accel, where={lit} and {nearing})"
        yield f"mean(accel, where={lit} and {nearing})"
        yield f"max(speed, where={lit} and abs(stop_line_distance) < 5)"
        yield f"duration(speed < 0.5, where={lit})"
    yield "max(stop_line_distance, where=accel < -0.5 and signal != 'green')"
    yield "max(stop_line_distance, where=accel < -0.5)"
    yield "min(stop_line_distance, where=speed < 0.5)"
    yield "mean(speed, where=abs(stop_line_distance) < 5)"
    yield "mean(gap, where=speed < 0.5)"
    yield "duration(speed < 0.5 and leader_speed > 1)"
    for statistic in ("mean(accel", "max(accel", "std(accel", "max(jerk"):
        yield f"{statistic}, where=after(speed < 0.5, 3))"
    yield "min(accel, where=before(speed < 0.5, 3))"
    yield "std(jerk, where=before(speed < 0.5, 3))"
