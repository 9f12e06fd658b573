"""From a rule's text to its typed tree. Text is parsed with `ast` and never executed."""

import ast
import math
import warnings
from functools import lru_cache
from typing import NoReturn

from svbrd.errors import InputError, suggest
from svbrd.rules.language.functions import (
    BOUNDS,
    FUNCTIONS,
    MAX_INPUTS,
    OVER_SUBWINDOWS,
    POINTWISE,
    Function,
)
from svbrd.rules.language.tree import Kind, Node, Shape, constant
from svbrd.trajectories.signals import SIGNALS

MAX_LENGTH = 1000  # characters
MAX_DEPTH = 30
MAX_NODES = 500  # `a < b < c` repeats b, so short text can nest into a very large tree

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
# What the field and the paper call our signals and functions, where spelling gives no hint.
_SYNONYMS = {
    "thw": "headway",
    "ttc": "inverse_ttc",
    "v": "speed",
    "velocity": "speed",
    "a": "accel",
    "acceleration": "accel",
    "decel": "accel",
    "distance": "gap",
    "spacing": "gap",
    "sigma": "std",
    "sd": "std",
    "avg": "mean",
    "average": "mean",
    "count": "events",
    "range": "span",
    "percentile": "quantile",
    "correlation": "corr",
    "diff": "change",
}


class RuleError(InputError):
    """Text that is not a rule. The message points at the place."""


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """The tree of any expression of the language. Raises `RuleError` if the text is none."""
    return _Parser(text).parse()


def parse_measure(text: str) -> Node:
    """An expression with one number, or one yes or no, for each window."""
    node = parse(text)
    if not node.signals:
        raise RuleError(f"'{node.text}' reads no signal, so it says nothing about a vehicle.")
    if node.shape == "sample":
        example = {"number": f"mean({node.text})", "condition": f"share({node.text}) > 0.5"}
        raise RuleError(
            f"'{node.text}' changes from sample to sample, but a rule needs one answer a window. "
            "Summarise it, as in: " + example.get(node.kind, 'share(signal == "red")')
        )
    return node


def parse_condition(text: str) -> Node:
    """An expression that is true or false for a whole window, as a condition or context is."""
    node = parse(text)
    if node.kind != "condition" and node.signals:
        example = node.text if node.shape == "window" else "std(jerk)"
        raise RuleError(f"'{node.text}' is not true or false. Compare it, as in: {example} < 1")
    return parse_measure(text)


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise RuleError(f"A rule may have {MAX_LENGTH} characters; this has {len(text):,}.")
        self.text = "".join(" " if c.isspace() else c for c in text).strip()
        self.parts = 0

    def parse(self) -> Node:
        if not self.text:
            raise RuleError("The rule is empty.")
        for column, character in enumerate(self.text):
            if not character.isprintable() or character == "#":
                self.point(f"The character {character!r} has no meaning in a rule.", column)
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's advice is not about rules
                tree = ast.parse(self.text, mode="eval")
        except SyntaxError as error:
            hint = " Write numbers without units, and compare with < <= > >= == or !=."
            column = error.offset - 1 if error.offset else len(self.text)
            self.point(f"Cannot read the rule: {error.msg.split('. ')[0]}.{hint}", column)
        except (RecursionError, MemoryError):
            self.point(f"A rule may nest {MAX_DEPTH} levels deep.", 0)
        return self.node(tree.body, 1)

    def point(self, message: str, column: int, width: int = 1) -> NoReturn:
        shown = "".join(c if c.isprintable() else "?" for c in self.text)
        raise RuleError(f"{message}\n  {shown}\n  {' ' * column}{'^' * width}") from None

    def fail(self, message: str, at: ast.expr | ast.keyword) -> NoReturn:
        encoded = self.text.encode()  # `ast` counts columns in bytes
        start, end = (len(encoded[:n].decode()) for n in (at.col_offset, at.end_col_offset))
        self.point(message, start, max(1, end - start))

    def node(self, at: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self.fail(f"A rule may nest {MAX_DEPTH} levels deep.", at)
        depth, self.parts = depth + 1, self.parts + 1
        if self.parts > MAX_NODES:
            self.fail(f"This rule has too many parts: the limit is {MAX_NODES}.", at)
        match at:
            case ast.Constant(value=str(value)):
                return Node("constant", "text", "constant", value=value)
            case ast.Constant(value=int(value) | float(value)):
                if not abs(value) < 1e300:
                    self.fail("This number is too large.", at)
                return constant(value)
            case ast.Name(id=name):
                return self.signal(name, at)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.typed(at.operand, "number", depth)
            case ast.UnaryOp(op=ast.USub()):
                inner = self.typed(at.operand, "number", depth)
                if inner.op == "constant":
                    return constant(-float(inner.value))
                return _combine("neg", "number", inner)
            case ast.UnaryOp(op=ast.Not()):
                return _combine("not", "condition", self.typed(at.operand, "condition", depth))
            case ast.BinOp() if type(at.op) in _ARITHMETIC:
                sides = (self.typed(side, "number", depth) for side in (at.left, at.right))
                return _combine(_ARITHMETIC[type(at.op)], "number", *sides)
            case ast.BoolOp():
                parts = [self.typed(part, "condition", depth) for part in at.values]
                return _join("and" if isinstance(at.op, ast.And) else "or", parts)
            case ast.Compare():
                sides_at = [at.left, *at.comparators]
                pairs = zip(at.ops, sides_at, sides_at[1:], strict=False)
                return _join("and", [self.compare(*pair, depth) for pair in pairs])
            case ast.Call(func=ast.Name(id=name)):
                return self.call(name, at, depth)
        return self.fail(
            "This is not part of the rule language, which has signals, numbers, functions, "
            "+ - * / **, comparisons, and, or, not.",
            at,
        )

    def typed(self, at: ast.expr, kind: Kind, depth: int) -> Node:
        node = self.node(at, depth)
        if node.kind == kind or (kind, node.kind) == ("number", "condition"):
            return node
        if node.kind in ("category", "text"):
            self.fail('Text can only be compared with == or !=, as in: signal == "red"', at)
        return self.fail(f"A condition is needed here, such as: {node.text} > 0", at)

    def signal(self, name: str, at: ast.expr) -> Node:
        if name in SIGNALS:
            kinds: dict[str, Kind] = {"flag": "condition", "category": "category"}
            return Node("signal", kinds.get(SIGNALS[name].kind, "number"), "sample", value=name)
        if name in FUNCTIONS:
            self.fail(f"{name} is a function: write {FUNCTIONS[name].signature}.", at)
        if name.lower() in SIGNALS["signal"].values:
            self.fail(f'Put text in quotes: "{name.lower()}"', at)
        return self.fail(f"There is no signal '{name}'.{_nearest(name, list(SIGNALS))}", at)

    def compare(self, op: ast.cmpop, left_at: ast.expr, right_at: ast.expr, depth: int) -> Node:
        if type(op) not in _COMPARISONS:
            self.fail("Compare with < <= > >= == or !=.", right_at)
        symbol = _COMPARISONS[type(op)]
        left, right = self.node(left_at, depth), self.node(right_at, depth)
        if left.op == "constant" and right.op != "constant":
            left, right, left_at, right_at = right, left, right_at, left_at
            symbol = _MIRRORED[symbol]
        if {left.kind, right.kind} & {"category", "text"}:
            if (left.kind, right.kind) != ("category", "text") or symbol not in ("==", "!="):
                self.fail(
                    'Text can only be compared with == or !=, as in: signal == "red"', left_at
                )
            known = SIGNALS[str(left.value)].values
            if known and right.value not in known:
                hint = suggest(str(right.value), known)
                self.fail(f"{left.value} is one of {', '.join(known)}.{hint}", right_at)
        return _combine(symbol, "condition", left, right)

    def call(self, name: str, at: ast.Call, depth: int) -> Node:
        if name not in FUNCTIONS:
            self.fail(f"There is no function '{name}'.{_nearest(name, list(FUNCTIONS))}", at.func)
        function = FUNCTIONS[name]
        parameters = list(function.parameters)
        if parameters[-1] == "x...":
            parameters[-1:] = ["x"] * min(max(len(at.args) - 1, 1), MAX_INPUTS)
        if len(at.args) != len(parameters):
            self.fail(f"Write it as {function.signature}: {function.meaning}.", at)
        args = [
            self.argument(function, *pair, depth) for pair in zip(parameters, at.args, strict=True)
        ]
        if "high" in parameters and float(args[1].value) >= float(args[2].value):
            self.fail("The low frequency must be below the high one.", at)
        for position, keyword in enumerate(at.keywords):
            if keyword.arg != "where" or not function.summary or position:
                takes = "one keyword, where=" if function.summary else "no keyword"
                self.fail(f"{function.signature} takes {takes}.", keyword)
            mask = self.typed(keyword.value, "condition", depth)
            args[0] = Node("where", args[0].kind, "sample", (args[0], mask))
        kept: Shape = args[0].shape if name in POINTWISE else "sample"
        shape: Shape = "window" if function.summary else kept
        return Node(name, function.kind, shape, tuple(args))

    def argument(self, function: Function, parameter: str, at: ast.expr, depth: int) -> Node:
        node = self.typed(at, "condition" if parameter == "c" else "number", depth)
        if parameter == "m":
            if node.shape != "window":
                self.fail(f"{function.name} needs a summary here, such as mean(speed).", at)
            if any(inner.op in OVER_SUBWINDOWS for inner in node.walk()):
                self.fail(f"{', '.join(OVER_SUBWINDOWS)} cannot stand inside each other.", at)
        elif parameter == "shift" and node.shape == "window":
            return node
        elif parameter in BOUNDS:
            low, high = BOUNDS[parameter]
            if node.op != "constant" or not low <= float(node.value) <= high:
                self.fail(
                    f"In {function.signature}, {parameter} is a number from {low} to {high}.", at
                )
            tenths = float(node.value) * 10
            if parameter in ("seconds", "shift") and not math.isclose(tenths, round(tenths)):
                self.fail("Tracks have a sample every 0.1 s, so use a multiple of 0.1.", at)
        elif node.shape != "sample" and function.name not in POINTWISE:
            self.fail(f"{function.name} needs a signal here, but this is already one value.", at)
        return node


def _nearest(name: str, known: list[str]) -> str:
    return suggest(_SYNONYMS.get(name.lower(), name), known) or f" Choose from: {', '.join(known)}."


def _combine(op: str, kind: Kind, *args: Node) -> Node:
    order: tuple[Shape, ...] = ("constant", "window", "sample")
    return Node(op, kind, max((arg.shape for arg in args), key=order.index), args)


def _join(op: str, parts: list[Node]) -> Node:
    flat = [inner for part in parts for inner in (part.args if part.op == op else [part])]
    return flat[0] if len(flat) == 1 else _combine(op, "condition", *flat)
