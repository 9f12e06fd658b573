"""The typed tree that a rule's text becomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

Kind = Literal["number", "condition", "category", "text"]
# A constant; one value a window; or one value a sample.
Shape = Literal["constant", "window", "sample"]

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {
    "or": 1,
    "and": 2,
    "not": 3,
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "neg": 7,
    "**": 8,
    **dict.fromkeys(COMPARISONS, 4),
}
_ATOM = 9


@dataclass(frozen=True, eq=False)
class Node:
    """`op` is `constant`, `signal`, `where`, an operator, or a function's name.

    `f(x, y, where=c)` is held as `f(where(x, c), y)`, so that rules share the masked signal.
    """

    op: str
    kind: Kind
    shape: Shape
    args: tuple["Node", ...] = ()
    value: float | str = 0.0  # a constant's value or a signal's name

    @cached_property
    def text(self) -> str:
        """The node in the rule language. Nodes with the same text have the same value."""
        args = self.args
        if self.op == "signal":
            return str(self.value)
        if self.op == "constant":
            return repr(self.value) if isinstance(self.value, str) else number_text(self.value)
        if self.op == "not":
            return f"not {self._operand(args[0])}"
        if self.op == "neg":
            return f"-{self._operand(args[0])}"
        if self.op in _BINDING:
            chains = self.op not in (*COMPARISONS, "**")
            first = self._operand(args[0], tie=chains)
            return f" {self.op} ".join([first, *map(self._operand, args[1:])])
        parts = [arg.text for arg in args]
        if args[0].op == "where":
            parts = [args[0].args[0].text, *parts[1:], f"where={args[0].args[1].text}"]
        return f"{self.op}({', '.join(parts)})"

    def _operand(self, arg: "Node", tie: bool = False) -> str:
        negative = arg.op == "constant" and arg.text.startswith("-")
        binding = _BINDING["neg"] if negative else _BINDING.get(arg.op, _ATOM)
        return arg.text if binding + tie > _BINDING[self.op] else f"({arg.text})"

    def walk(self) -> Iterator["Node"]:
        """Every node below this one, children first, then this one."""
        for arg in self.args:
            yield from arg.walk()
        yield self

    @property
    def signals(self) -> set[str]:
        return {str(node.value) for node in self.walk() if node.op == "signal"}

    @property
    def comparisons(self) -> list["Node"]:
        """The tests of a condition that `and`, `or` and `not` join."""
        if self.op in ("and", "or", "not"):
            return [test for arg in self.args for test in arg.comparisons]
        return [self]

    @property
    def is_threshold(self) -> bool:
        """Whether this is `measure < number` or the like; the parser puts the number last."""
        return self.op in COMPARISONS[:4] and self.args[1].op == "constant"

    @property
    def measures(self) -> list["Node"]:
        """What a condition compares, each once: the values that explain why it holds or not."""
        sides = [
            side
            for test in self.comparisons
            for side in (test.args if test.op in COMPARISONS else [test])
            if side.shape != "constant"
        ]
        return list({side.text: side for side in sides}.values())

    def swap(self, change: Callable[["Node"], "Node | None"]) -> "Node":
        """A copy in which each node for which `change` returns another is replaced by it."""
        return change(self) or replace(self, args=tuple(arg.swap(change) for arg in self.args))


def constant(value: float) -> Node:
    return Node("constant", "number", "constant", value=float(value))


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")
