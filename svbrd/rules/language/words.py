"""An expression in plain words, and its unit."""

import re
from collections import Counter

from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.tree import COMPARISONS, Node
from svbrd.trajectories.signals import SIGNALS
from svbrd.wording import listing

_NAMES = {
    "accel": "acceleration",
    "rel_speed": "relative speed",
    "leader_speed": "the leader's speed",
    "leader_accel": "the leader's acceleration",
    "lateral_accel": "lateral acceleration",
    "inverse_ttc": "inverse time to collision",
    "stop_line_distance": "distance to the stop line",
    "lane_change": "a lane change is under way",
    "turn": "a turn is under way",
    "signal": "the light",
    "lane": "the lane",
    "approach": "the approach",
}
_OPERATORS = {
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "==": "is",
    "!=": "is not",
    "and": "and",
    "or": "or",
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "over",
    "**": "to the power",
}


def in_words(node: Node) -> str:
    """The expression as a phrase. It is made from the tree, so it says what is evaluated."""
    if node.op == "signal":
        return _NAMES.get(str(node.value), str(node.value).replace("_", " "))
    if node.op == "constant":
        return str(node.value) if node.kind == "text" else node.text
    parts = [
        f"({in_words(arg)})" if _needs_brackets(arg, node) else in_words(arg) for arg in node.args
    ]
    if node.op in ("not", "neg"):
        return f"it is not so that {parts[0]}" if node.op == "not" else f"minus {parts[0]}"
    if node.op == "where":
        return f"{parts[0]} (while {parts[1]})"
    if node.op in _OPERATORS:
        if node.op in COMPARISONS and node.args[1].op == "constant":
            parts[1] = f"{parts[1]} {unit_of(node.args[0])}".strip()
        return f" {_OPERATORS[node.op]} ".join(parts)
    others = f", allowing for {listing(parts[2:])}," if parts[2:] else ""
    words = FUNCTIONS[node.op].words.format(*parts, rest=listing(parts[1:]), others=others)
    return re.sub(r"\b(lowest|highest|first|last) the ", r"\1 value of the ", words)


def _needs_brackets(arg: Node, parent: Node) -> bool:
    logic, arithmetic = ("and", "or"), ("+", "-", "*", "/", "**")
    if arg.op in arithmetic:
        return parent.op not in COMPARISONS
    return arg.op in logic and parent.op in (*logic, "not")


def unit_of(node: Node) -> str:
    """The unit, such as `m/s3`; empty for a pure number, or where there is no plain unit."""
    powers = _powers(node) or Counter[str]()

    def product(sign: int) -> list[str]:
        kept = {name: sign * power for name, power in powers.items() if sign * power > 0}
        return [name if power == 1 else f"{name}{power}" for name, power in kept.items()]

    above, below = " ".join(product(1)), product(-1)
    return "/".join([above or "1", *below]) if below else above


def _powers(node: Node) -> Counter[str] | None:
    if node.kind != "number" or node.op == "constant":
        return Counter()
    if node.op == "signal":
        return _multiply(SIGNALS[str(node.value)].unit, {})
    u, v, *_ = (*map(_powers, node.args), None)
    if node.op in FUNCTIONS:
        formula = FUNCTIONS[node.op].unit
    elif node.op in ("+", "-"):
        return u if u == v or node.args[1].op == "constant" else v if not u else None
    else:
        formula = {"*": "u*v", "/": "u/v", "**": "?"}.get(node.op, "u")
    return None if formula == "?" else _multiply(formula, {"u": u, "v": v})


def _multiply(formula: str, named: dict[str, Counter[str] | None]) -> Counter[str] | None:
    total: Counter[str] = Counter()
    for sign, side in zip((1, -1), formula.split("/"), strict=False):
        for factor in side.split("*"):
            name = factor.rstrip("123")
            powers = named.get(name, Counter({name: int(factor[len(name) :] or 1)}))
            if powers is None:
                return None
            total.update({unit: sign * power for unit, power in powers.items() if unit})
    return total
