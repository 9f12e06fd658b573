"""Answering a question. A model chooses the measures, before it can see any result.

The answer is put together here from the findings, so it quotes only computed figures.
"""

import numpy as np

from svbrd.agent.llm.client import Client
from svbrd.agent.llm.dialogue import Dialogue, Parsed
from svbrd.agent.llm.server import find_server
from svbrd.agent.llm.words import checked, language_of, one_line, tree_of, wording_problem
from svbrd.errors import InputError, ModelError
from svbrd.eval.findings.results import Findings
from svbrd.eval.findings.survey import Survey
from svbrd.eval.findings.words import figures_of, plural
from svbrd.prompts.render import fill_template
from svbrd.prompts.replies import Choice, Choices
from svbrd.rules.behaviour import Behaviour, behaviour_named, behaviour_of, vocabulary
from svbrd.rules.language.parser import RuleError

_LONGEST_QUESTION = 1000  # characters
_MOST_MEASURES = 4  # each one more widens every interval

Chosen = tuple[Behaviour, str | None]  # with the class that is higher if the answer is yes


def dialogue_for(question: str, model: str | None, base_url: str | None) -> Dialogue:
    """Raises `InputError` if the question or the model's settings cannot be used."""
    if not 0 < len(question.strip()) <= _LONGEST_QUESTION:
        raise InputError(f"A question has 1 to {_LONGEST_QUESTION:,} characters.")
    if not model:
        raise InputError(
            "--ask needs a model: pass --model, or set SVBRD_MODEL. Without one, name a behaviour "
            "or an expression with --measure."
        )
    return Dialogue(Client(model, find_server(base_url)))


def chosen_for(question: str, survey: Survey, dialogue: Dialogue) -> list[Chosen]:
    """The measures that the model picks. One of its own keeps its words only if they are true."""
    measurer, classes, signals = survey.measurer, survey.classes, survey.signals

    def choice(one: Choice) -> Chosen:
        behaviour = behaviour_named(one.expression) or behaviour_named(one.name)
        if one.expression.strip() and not behaviour_named(one.expression):
            text = tree_of(one.expression, signals).text
            if not behaviour or behaviour.tree.text != text:
                words = {"name": one_line(one.name), "sentence": one_line(one.description)}
                behaviour = behaviour_of(text, "model", **({} if behaviour else words))
        if not behaviour:
            raise RuleError("Give a listed behaviour's name, or an expression.")
        if not behaviour.whole_run and np.isnan(measurer.value(behaviour.tree)).all():
            raise RuleError("It has no value anywhere in this data.")
        side = {name.casefold(): name for name in classes}.get(one.higher_if_yes.strip().casefold())
        return behaviour, side

    def read(reply: Choices) -> Parsed[Chosen]:
        found, problems = [], []
        for one in reply.measures[:_MOST_MEASURES]:
            try:
                found.append(choice(one))
            except RuleError as error:
                problems.append(f"{one_line(one.name or one.expression, 60)}: {error}")
        return found, problems

    prompt = fill_template(
        "question",
        question=one_line(question, _LONGEST_QUESTION),
        classes=classes,
        behaviours=vocabulary(signals),
        most=_MOST_MEASURES,
        **language_of(measurer.windows.tracks),
    )
    exchange = dialogue.ask(0, prompt, Choices, read)
    if not exchange.items:
        if exchange.problems:
            raise ModelError(f"The model chose no usable measure. {exchange.problems[0]}")
        raise InputError(
            f"The model found no measure of this data's signals ({', '.join(signals)}) that "
            "answers the question. Ask how the classes drive, or use --measure."
        )
    chosen = list({b.tree.text: (b, side) for b, side in exchange.items}.values())[:_MOST_MEASURES]
    known = vocabulary()
    worded = [b for b, _ in chosen if b not in known and not wording_problem(b, classes)]
    faults = checked(dialogue, 1, worded, measurer)
    known += [b for b, (_, fault) in zip(worded, faults, strict=True) if not fault]
    return [(b if b in known else behaviour_of(b.expression, "model"), s) for b, s in chosen]


def answer_of(findings: Findings, chosen: list[Chosen]) -> str:
    """Yes, no or neither, then the finding that says so, and how the model read the question."""
    pairs = [(own, side) for own, (_, side) in zip(findings.measures, chosen, strict=False)]
    votes = [own.higher == side for own, side in pairs if own.higher and side]
    own, side = max(pairs, key=lambda pair: (bool(pair[0].higher), bool(pair[1])))
    by = f", by {len(votes)} of {len(pairs)} measures" * (len(pairs) > 1)
    if len(set(votes)) == 2:
        said = "The measures disagree."
    elif votes:
        said = f"Yes{by}." if votes[0] else f"No, the opposite holds{by}."
    elif own.higher:
        said = ""
    elif all(one.verdict == "no difference" for one, _ in pairs):
        said = "No difference shows."
    elif any(one.verdict == "sites disagree" for one, _ in pairs):
        said = "It depends on the site."
        own, side = next(pair for pair in pairs if pair[0].verdict == "sites disagree")
    else:
        said = "This data does not settle it."
    reading = f"The model took a yes to mean that “{own.name}” is higher for {plural(side or '')}."
    parts = (said, own.statement, figures_of(own, own.unit), reading if side else "")
    return " ".join(filter(None, parts))
