"""From what a model wrote to a rule. The data, not the model, says which way the rule points."""

from dataclasses import replace
from itertools import product

import numpy as np

from svbrd.rules.language.parser import RuleError, parse_condition
from svbrd.rules.language.tree import Node, constant
from svbrd.rules.learning.points import loss_derivatives, loss_drop_of, vote_of
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import fit_thresholds
from svbrd.rules.rule import Rule, kind_of

_LONGEST = 300  # characters of a condition, or of a model's own words
_NO_CONTEXT = {"", "none", "null", "n/a", "empty", "any", "all", "always", "true", "-"}
_TURNED = {"<": ">", "<=": ">", ">": "<", ">=": "<"}
_MOST_TURNED = 3  # tests in a condition
_CLEARLY_BETTER = 1.5  # what turning one test of several must multiply the gain by


def rule_from(condition: str, context: str, favours: str, description: str, study: Study) -> Rule:
    """The model's text as a rule. Raises `RuleError`, with a message for it, if that fails."""
    tree = _tree(condition, study)
    limit = None if context.strip(' ."').lower() in _NO_CONTEXT else _tree(context, study).text
    first, second = study.classes
    return Rule(
        condition=tree.text,
        context=limit,
        favours=second if favours.strip().casefold() == second.casefold() else first,
        origin="model",
        kind=kind_of(tree),
        description=one_line(description),
    )


def one_line(text: str, longest: int = _LONGEST) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:longest]


def _tree(text: str, study: Study) -> Node:
    if len(text) > _LONGEST:
        raise RuleError(f"A condition may have {_LONGEST} characters, so that people can read it.")
    tree = parse_condition(text.strip().strip("`"))
    if absent := tree.signals - set(study.signals):
        raise RuleError(f"This data has no {' or '.join(sorted(absent))}.")
    return tree


def shape_of(rule: Rule) -> tuple[str, str | None]:
    """A key that is equal for rules which differ only in their thresholds and direction."""

    def without_threshold(node: Node) -> Node | None:
        if node.shape == "window" and node.is_threshold:
            return replace(node, op="<", args=(node.args[0], constant(0)))
        return None

    return rule.trees[0].swap(without_threshold).text, rule.context


def orientations(rule: Rule, study: Study) -> list[Rule]:
    """The rule as written and for the other class; then both with some of its tests turned."""
    condition = rule.trees[0]
    tests = [test for test in condition.comparisons if test.is_threshold]
    tests = tests if 1 < len(tests) <= _MOST_TURNED else []
    classes = sorted(study.classes, key=lambda name: name != rule.favours)
    rules = []
    for turns in product((False, True), repeat=len(tests)):
        turned = {t: replace(t, op=_TURNED[t.op]) for t, on in zip(tests, turns, strict=True) if on}
        text = condition.swap(turned.get).text
        rules += [rule.changed(condition=text, favours=name) for name in classes]
    return rules


def oriented(options: list[Rule], study: Study) -> Rule:
    """The one of a rule's `orientations` that best tells the classes apart."""
    even, everywhere = np.zeros(len(study)), np.ones(len(study), dtype=bool)
    fitted = [fit_thresholds(rule, study, even, [everywhere])[0] for rule in options]
    gains = loss_drop_of(
        np.array([vote_of(rule, study) for rule in fitted]), *loss_derivatives(even, study)
    )
    gains[2:] /= _CLEARLY_BETTER
    best = int(gains.argmax())
    # The model's account was of a rule that pointed another way.
    return options[best].changed(description="") if best else options[0]
