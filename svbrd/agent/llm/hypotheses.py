"""From what a model wrote to a rule. The data, not the model, says which way the rule points."""

from svbrd.rules.language.parser import RuleError, parse_condition
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Rule, kind_of

_LONGEST = 300  # characters of a condition, or of a model's own words
_NO_CONTEXT = {"", "none", "null", "n/a", "empty", "any", "all", "always", "true", "-"}


def rule_from(condition: str, context: str, favours: str, description: str, study: Study) -> Rule:
    """The model's text as a rule. Raises `RuleError`, with a message for it, if that fails."""
    tree = _tree(condition, study)
    limit = None if context.strip(' ."').lower() in _NO_CONTEXT else _tree(context, study).text
    first, second = study.classes
    return Rule(
        expression=tree.text,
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

    return rule.measure.text, rule.context
