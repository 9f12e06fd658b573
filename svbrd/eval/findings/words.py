"""Findings as sentences and tables, the same in the terminal and in the memo."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from svbrd.eval.findings.results import Contrast, Finding, Findings, SiteData, Verdict
from svbrd.rules.behaviour import Published, behaviour_named, vocabulary
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node, constant
from svbrd.trajectories.signals import AV, HDV
from svbrd.wording import TextTable, amount, counted, listing

_GIST = 3  # findings of each direction that open a memo
_HOLDS, _LEANS = ("the opposite holds", "holds"), ("leans opposite", "leans that way")
_POWERS = str.maketrans("234", "²³⁴")


def plural(label: str) -> str:
    """A class as the subject of a sentence."""
    return {AV: "AVs", HDV: "people"}.get(label, f"“{label}” vehicles")


def statement_of(finding: Finding, classes: tuple[str, str]) -> str:
    """The verdict as a sentence. Its figures are in `figures_of`."""
    name = f"“{finding.name}”"
    if finding.higher:
        upper, lower = map(plural, classes if finding.higher == classes[0] else classes[::-1])
        if finding.more:
            return f"{upper[0].upper()}{upper[1:]} {finding.more}."
        return f"{name} is higher for {upper} than for {lower}."
    if finding.verdict == "sites disagree":
        sides: dict[str, list[str]] = {}
        for site, own in finding.sites.items():
            sides.setdefault(plural(classes[(own.difference or 0) < 0]), []).append(site)
        where = (f"for {who} at {listing(sites)}" for who, sites in sides.items())
        return f"Sites disagree on {name}: it is higher {', but '.join(where)}."
    if finding.bound is not None:
        return f"In {name} there is no difference larger than {_bound(finding)}."
    return f"The data cannot tell about {name}: {finding.reason}."


def figures_of(own: Contrast, unit: str) -> str:
    """Both classes' values and their difference, such as `AVs 62%, people 31%: ...`."""
    if own.difference is None or own.interval is None:
        return ""
    values = (f"{plural(c)} {with_unit(number(v, own), unit)}" for c, v in own.typical.items())
    low, high = sorted(math.copysign(1, own.difference) * end for end in own.interval)
    size = with_unit(number(abs(own.difference), own), "points" if unit == "%" else unit)
    return (
        f"{', '.join(values)}: a difference of {size} ({number(low, own)} to {number(high, own)})."
    )


def with_unit(text: str, unit: str) -> str:
    return f"{text} {unit_name(unit)}".strip().replace(" %", "%")


def unit_name(unit: str) -> str:
    """A unit as it is printed, such as m/s² for m/s2."""
    return unit.replace("1/", "per ", unit.startswith("1/")).translate(_POWERS)


def number(value: float, own: Contrast, sign: str = "") -> str:
    """A value with as many decimals as give the interval's width two digits.

    An interval that only just leaves out zero gets one more, to show that it does.
    """
    low, high = own.interval or (0, 0)
    scale = max(high - low, 1e-3 * max(map(abs, own.typical.values()))) or 1
    decimals = max(0, 1 - math.floor(math.log10(scale)))
    decimals += 0 < max(low, -high) < 10.0**-decimals
    return f"{value:{sign}z.{decimals}f}" if decimals < 8 and scale < 1e9 else f"{value:{sign}.3g}"


def _bound(finding: Finding, with_its_unit: bool = True) -> str:
    """Rounded up to two digits."""
    bound, unit = finding.bound or 0.0, "points" if finding.unit == "%" else finding.unit
    step = 10.0 ** (math.floor(math.log10(bound or 1)) - 1)
    return amount(math.ceil(bound / step) * step, unit_name(unit) * with_its_unit)


def verdict_of(finding: Finding) -> str:
    """The verdict in a few words."""
    if finding.higher:
        return f"{plural(finding.higher)} higher"
    return finding.verdict if finding.bound is None else f"none over {_bound(finding, False)}"


def overlap_of(finding: Finding) -> str:
    """How far the classes overlap: how often a window of the higher one is the higher of a pair."""
    if not finding.higher:
        return ""
    (_, upper), (_, lower) = sorted(finding.samples.items(), key=lambda s: s[0] != finding.higher)
    order = lower.values.argsort()
    below = np.append(0, lower.weights[order].cumsum()) / lower.weights.sum()
    places = (lower.values[order].searchsorted(upper.values, side) for side in ("left", "right"))
    share = np.average(sum(below[place] for place in places) / 2, weights=upper.weights)
    return f"Between two stretches of driving picked at random, it holds {share:.0%} of the time."


def remainder(findings: Findings, shown: Sequence[Finding]) -> dict[str, list[str]]:
    """The behaviours that are not `shown` and about which the data cannot tell, by the reason."""
    names: dict[str, list[str]] = {}
    for own in findings.measures:
        if own.reason and all(own is not other for other in shown):
            names.setdefault(f"Cannot tell, since {own.reason}:", []).append(own.name)
    return names


def held_in(findings: Findings) -> list[str]:
    return list(dict.fromkeys(name for own in findings.measures for name in own.held_alike))


def summary_of(measures: Sequence[Finding], data: Sequence[SiteData], simulated: bool) -> str:
    """What was compared, and how many behaviours got each verdict."""
    used, vehicles = [own for own in data if own.unit], Counter[str]()
    for own in used:
        vehicles[own.label] += own.vehicles
    if not used:
        return "No site has both classes measured alike, so nothing can be compared like with like."
    drives = " with ".join(f"{counted(n, 'drive')} by {plural(c)}" for c, n in vehicles.items())
    sites = len({own.site for own in used})
    counts = Counter(own.verdict for own in measures)
    parts: dict[Verdict, str] = {
        "sites disagree": "the sites disagree on",
        "no difference": "no difference shows in",
        "cannot tell": "the data cannot tell for",
    }
    told = [f"the two differ in {counts['differs'] or 'none'}"]
    told += [f"{text} {counts[verdict]}" for verdict, text in parts.items() if counts[verdict]]
    tally = f" Of {len(measures)} behaviours, {listing(told)}." if len(measures) > 1 else ""
    return f"This compares {drives} at {counted(sites, 'site')}{', SIMULATED' * simulated}.{tally}"


def strongest(findings: Findings) -> list[Finding]:
    """The behaviours that differ, by the near end of the interval in standard deviations."""

    def least(own: Finding) -> float:
        if not (own.effect and own.difference and own.interval):
            return math.inf
        return own.effect / own.difference * min(map(abs, own.interval))

    return sorted((own for own in findings.measures if own.higher), key=least, reverse=True)


def gist(findings: Findings) -> str:
    """The largest differences each way, in two sentences."""
    phrases: dict[str, list[str]] = {name: [] for name in findings.classes}
    for own in strongest(findings):
        if own.higher and own.more:
            phrases[own.higher].append(own.more)
    return " ".join(
        f"Compared with {plural(other)}, {plural(name)} {'; they '.join(phrases[name][:_GIST])}."
        for name, other in (findings.classes, findings.classes[::-1])
        if phrases[name]
    )


def _cells(own: Contrast) -> list[str]:
    if own.difference is None or own.interval is None:
        return ["", "", ""]
    reach = own.interval[1] - own.difference
    typical = (number(value, own) for value in own.typical.values())
    return [*typical, f"{number(own.difference, own, '+')} ±{number(reach, own)}"]


def _headers(findings: Findings) -> tuple[str, ...]:
    return *(f">{name}" for name in findings.classes), ">Difference"


def named(own: Finding) -> str:
    return f"{own.name}, {unit_name(own.unit)}" if own.unit else own.name


def dimension_table(findings: Findings, dimension: str) -> TextTable:
    chosen = (own for own in findings.measures if own.dimension == dimension)
    rows = [[named(own), *_cells(own), verdict_of(own)] for own in chosen]
    return TextTable(dimension.capitalize(), ("Behaviour", *_headers(findings), "Finding"), rows)


def site_table(findings: Findings, finding: Finding) -> TextTable:
    units = {own.site: own.unit for own in findings.data}
    rows = [
        [site, *_cells(own), f"{' and '.join(map(str, own.groups.values()))} {units[site]}s"]
        for site, own in finding.sites.items()
    ]
    return TextTable("", ("Site", *_headers(findings), "From"), rows)


def units_of(findings: Findings) -> str:
    return " or ".join(sorted({f"{own.unit}s" for own in findings.data if own.unit}))


def method_note(findings: Findings) -> str:
    tested = sum(own.interval is not None for own in findings.measures)
    together = f", widened so that all {tested} hold together" * (tested > 1)
    return (
        "Values are averages at the same site, at like speed and in like traffic. "
        f"Intervals are 95%, over whole {units_of(findings)}{together}."
    )


def _published(findings: Findings) -> Iterator[tuple[Finding, Published, str]]:
    """Each published difference that could be compared here, and whether it holds."""
    if findings.chosen or findings.classes != (AV, HDV):
        return
    for own in findings.measures:
        if (claim := own.published) and own.typical:
            results = _HOLDS if own.higher else _LEANS
            side = own.higher or own.leans
            yield own, claim, results[side == claim.higher] if side else verdict_of(own)


def paper_summary(findings: Findings) -> str:
    if not (results := [result for *_, result in _published(findings)]):
        return ""
    turned, held = map(results.count, _HOLDS)
    return (
        f"Of {counted(len(results), 'published difference')} that could be tested, this data "
        f"confirms {held or 'none'} and reverses {turned or 'none'}."
    )


def paper_table(findings: Findings) -> TextTable | None:
    """Table IV of the paper beside this data; None if nothing in it could be compared."""
    rows, tested = [], list(_published(findings))
    for own, claim, result in tested:
        theirs = f"{claim.av:g} : {claim.hdv:g}" if claim.av else f"{plural(claim.higher)} higher"
        rows.append([named(own), theirs, " : ".join(_cells(own)[:2]), result])
    names = {own.name for own, *_ in tested}
    others = [b.name for b in vocabulary() if b.published and b.name not in names]
    caption = "Values are AV : HDV. Where the paper gives no figures, the measure is ours."
    if any(own.leans for own, *_ in tested):
        caption += " One that leans would pass if tested alone, but could be luck among so many."
    caption += f" Not testable in this data: {'; '.join(others)}." * bool(others)
    title = "The published differences (SVBRD-LLM paper, table IV)"
    headers = ("Behaviour", ">Published", ">Here", "Result")
    return TextTable(title, headers, rows, caption) if rows else None


def data_table(findings: Findings) -> TextTable:
    rows = []
    for own in findings.data:
        counts = (f"{n:,.0f}" for n in (own.recordings, own.vehicles, own.minutes))
        rows.append(
            [own.site or "(unnamed)", own.label, *counts, f"by {own.unit}" if own.unit else "no"]
        )
    headers = ("Site", "Class", ">Recordings", ">Drives", ">Minutes", "Compared")
    return TextTable("", headers, rows, "A drive is one vehicle in one recording.")


def add_command(finding: Finding, classes: tuple[str, str]) -> str:
    """The command that would add the behaviour as a rule, a typed one cut between the classes."""
    tree = parse(finding.expression)
    if finding.name != tree.text and (finding.origin != "model" or behaviour_named(finding.name)):
        return shlex.join(["svbrd", "rules", "add", "--behaviour", finding.name])
    if tree.kind != "condition":
        middle = number(sum(finding.typical.values()) / 2, finding)
        tree = Node(">", "condition", "window", (tree, constant(float(middle))))
    text = f"({tree.text})" if tree.text.startswith("-") else tree.text
    favours = classes[(finding.difference or 0) < 0]
    return shlex.join(["svbrd", "rules", "add", "--condition", text, "--favours", favours])
