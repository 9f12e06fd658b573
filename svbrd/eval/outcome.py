"""What won a comparison of methods, on what data, and how surely, in a few sentences."""

from svbrd.eval.results import RULES, Comparison, MethodFigures, MethodResult
from svbrd.wording import counted, window_name


def outcome_of(comparison: Comparison) -> str:
    first, second = [{*own.sites} for own in comparison.tested.values()] or [set[str]()] * 2
    if len(first | second) < 2:
        return _ranking(comparison)
    if {*comparison.methods[0].folds} == first | second:
        return f"{_ranking(comparison)} Each site was scored without learning from it."
    caution = (
        f" Only one class was tested at {counted(len(first ^ second), 'site')}, where a method "
        "that has learned from the site can score by recognising it; --folds site rules that out."
    )
    return _ranking(comparison) + caution * bool(first ^ second)


def _ranking(comparison: Comparison) -> str:
    scored = [own for own in comparison.methods if own.balanced_accuracy is not None]
    sites = {site for own in comparison.tested.values() for site in own.sites}
    counts = (
        f"{own.vehicles:,} by {name}, in {counted(own.recordings, 'recording')}"
        for name, own in comparison.tested.items()
    )
    where = f"at {counted(max(len(sites), 1), 'site')}"
    drives = f"{'SIMULATED ' * comparison.simulated}drives"
    on = f"On {drives} that no method learned from ({'; '.join([*counts, where])})"
    if not scored:
        return f"{on}, one class is missing, so no method can be ranked."
    best = max(scored, key=lambda own: own.balanced_accuracy or 0)
    told = f"{on}, {_name(best)} scored {'best, with ' * (len(scored) > 1)}{_figure(best)}"
    told += f" balanced accuracy on {window_name(comparison.window)}"
    if best.vehicle and comparison.window != "pass":
        told += f", and {_figure(best.vehicle)} per vehicle"
    told += "; 50% is chance."
    if not best.interval:
        return f"{told} There are too few {comparison.unit}s of one class to say how sure this is."
    if best.interval[0] <= 0.5:
        return f"{told} That is not clearly better than chance."
    return f"{told} {_margin(best, scored)}".strip()


def _margin(best: MethodResult, scored: list[MethodResult]) -> str:
    """How the rules stand against the others, by the paired intervals."""
    gaps = [(own, own.versus_rules.interval or (0, 0)) for own in scored if own.versus_rules]
    if best.name != RULES:
        rules = next((own for own in scored if own.name == RULES), None)
        clear = any(own is best and low > 0 for own, (low, _) in gaps)
        behind = "clearly behind" if clear else "behind by a gap that may be chance"
        return f"Our rules scored {_figure(rules)} per window, {behind}." if rules else ""
    if not gaps:
        return ""
    close = [own for own, (_, high) in gaps if high >= 0]
    rival = max(close or [own for own, _ in gaps], key=lambda own: own.balanced_accuracy or 0)
    score = f"{_name(rival)}, at {rival.balanced_accuracy:.0%}"
    if not close:
        return f"That is clearly ahead of every other method; the next is {score}."
    others = f", and so may that over {len(close) - 1} more" if close[1:] else ""
    return f"The lead over {score}, may be chance{others}."


def _name(method: MethodResult) -> str:
    return "our rules" if method.name == RULES else f"“{method.title}” ({method.name})"


def _figure(own: MethodFigures) -> str:
    ends = " to ".join(f"{100 * end:.{int(0.99 < end < 1)}f}" for end in own.interval or ())
    return f"{own.balanced_accuracy or 0:.0%}" + f" (95% interval {ends})" * bool(ends)
