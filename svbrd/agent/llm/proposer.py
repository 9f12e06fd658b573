"""The model as an analyst: it asks for measurements, reads them, and proposes what holds."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

from svbrd.agent.llm.dialogue import Dialogue, Exchange, Parsed
from svbrd.agent.llm.notebook import Note, Notebook, idea_of
from svbrd.agent.llm.server import find_server
from svbrd.agent.llm.tools import FailedChecks, Tools
from svbrd.agent.llm.words import (
    LONGEST,
    LONGEST_WORDS,
    checked,
    one_line,
    tree_of,
    wording_problem,
)
from svbrd.agent.state import Candidate, Settings, State
from svbrd.errors import ModelError
from svbrd.progress import Progress, silent, working
from svbrd.prompts.render import count_tokens, fill_template, longest_fitting
from svbrd.prompts.replies import Hypotheses, Hypothesis
from svbrd.rules.behaviour import Behaviour, behaviour_of
from svbrd.rules.language.parser import RuleError, parse
from svbrd.rules.learning.chance import discoveries, p_values
from svbrd.rules.learning.points import fit_points
from svbrd.rules.learning.verification import rule_problems
from svbrd.rules.rule import MAX_RULES, Rule
from svbrd.rules_db.calls import read_calls
from svbrd.rules_db.store import Store
from svbrd.wording import counted

MOST_IDEAS = 40  # in one request
_RESERVE = 2200  # tokens of the context, for the reply and for what may be sent back about it
_LONGEST_PROMPT = 20_000  # tokens; a longer notebook costs more than it helps
_INSTRUCTIONS, _IDEA_TOKENS = 2400, 220  # about the tokens of those, and of one idea's results
# The share of the session's calls that the first round may use, a later round, and a reflection.
_FIRST, _LATER, _REFLECTION = 0.4, 0.14, 0.07
_KEY = (
    "key  AUC: how often a window of the named class is the higher, in %, with its 95% margin. "
    "Adds: the share of the scorecard's loss that the idea would remove."
)
_ID = re.compile(r"\b[Mm](\d{1,9})\b")
_IDS = re.compile(r"[Mm]\d+([\s,]+[Mm]\d+)*")
_SHARES = ("share", "band_share", "r2")  # shown in percent
_MOST_AT_ONCE = MAX_RULES + 8  # rules scored together, or proposed in one request
_LONGEST_NOTES = 1500  # characters


def model_proposer(
    settings: Settings,
    base_url: str | None,
    store: Store | None = None,
    session_id: int | None = None,
    progress: Progress = silent,
) -> "Analyst | None":
    """The model proposer, or None for the search alone. This checks the server's settings only."""
    if settings.proposer == "search" or not settings.model:
        return None
    from svbrd.agent.llm.client import Client  # `openai` is slow to import

    client = Client(settings.model, find_server(base_url, settings.server))
    dialogue = Dialogue(client, store, session_id, settings.limits)
    if store and session_id:
        with store.reading() as db:
            dialogue.log = read_calls(db, session_id)
    return Analyst(dialogue, settings, progress)


class Analyst:
    """`ask` and `measure` take turns until the model has finished its task.

    All that lasts, such as what it proposed, is in the state's notebook.
    """

    def __init__(self, dialogue: Dialogue, settings: Settings, progress: Progress) -> None:
        self._dialogue, self._settings, self._progress = dialogue, settings, progress
        self._context = context = dialogue.client.server.context_tokens
        self._room = min(context - min(_RESERVE, context // 3), _LONGEST_PROMPT)
        # The results of one request take at most half of the notebook.
        fitting = (self._room - _INSTRUCTIONS) // _IDEA_TOKENS // 2
        self._most_ideas = min(max(fitting, 4), MOST_IDEAS)

    def ask(
        self, tools: Tools, state: State, log: list[str], weak: Sequence[Candidate] = ()
    ) -> State:
        """The state with the model's next request, or none once it has finished. Adds to `log`."""
        notebook = state.notebook
        if not notebook.task:
            share = _REFLECTION if weak else _LATER if state.round else _FIRST
            calls = max(2, round(share * self._settings.limits.calls))
            task = "reflect" if weak else "discover"
            notebook = Turn(tools, state).review().changed(task=task, calls=calls)
            log.append(f"The model {'reflects' if weak else 'investigates'}")
            log += [] if notebook.turn else [_KEY]
        if notebook.calls:
            write = partial(self._prompt, tools, kept=state.kept, weak=weak)
            affordable = self._affordable(state.step, write(notebook))
            notebook = notebook.changed(calls=min(notebook.calls, affordable))
            exchange = self._exchange(state, write(notebook))
            request = exchange.items[0] if exchange.items else None
            left = notebook.calls - 1 if request else 0
            notebook = notebook.changed(request=request, calls=left, spent=exchange.spent)
            log += _account(exchange, self._dialogue.client.model)
        return state.changed(notebook=notebook)

    def measure(self, tools: Tools, state: State) -> tuple[Notebook, list[str]]:
        """The notebook with the tools' answers to the model's request, and their log."""
        turn = Turn(tools, state)
        with working(self._progress, "Measuring the model's ideas"):
            notebook = turn.answer(self._dialogue, self._most_ideas)
        return notebook, [f"{note.word}  {note.text}" for note in turn.notes]

    def _affordable(self, step: int, prompt: str) -> int:
        """The calls of this size that the limits allow, less one to check what is proposed."""
        limits = self._settings.limits
        # Not this step's own calls, or a step that is repeated would write another prompt.
        made = [call for call in self._dialogue.log if call.step < step and call.reply is not None]
        tokens = limits.tokens - sum(call.prompt_tokens + call.reply_tokens for call in made)
        calls = min(limits.calls - len(made), tokens // (count_tokens(prompt) + _RESERVE))
        return max(1, calls - 1)

    def _prompt(self, tools: Tools, notebook: Notebook, **task: object) -> str:
        """The instructions and the task, with as much of the notebook as there is room for."""
        sizes = {"most_ideas": self._most_ideas, "most_rules": MAX_RULES, "longest": LONGEST_WORDS}
        write = partial(fill_template, "analyst", notebook=notebook, **tools.setting | task | sizes)
        bare = longest_fitting(lambda _: write(entries=[]), self._context, _RESERVE)
        return write(entries=notebook.within(self._room - count_tokens(bare)))

    def _exchange(self, state: State, prompt: str) -> Exchange[Hypotheses]:
        dialogue, model = self._dialogue, self._dialogue.client.model

        def read(reply: Hypotheses) -> Parsed[Hypotheses]:
            if reply.measure or reply.rules or state.notebook.turn:
                return [reply], []
            return [], ["The reply measures nothing and proposes nothing."]

        with working(self._progress, f"Asking {model}"):
            exchange = dialogue.ask(state.step, prompt, Hypotheses, read)
        if self._settings.proposer == "llm" and not any(c.usable for c in dialogue.log):
            dialogue.forget(exchange)
            why = exchange.problems[0] if exchange.problems else ""
            stop = f"Stopped: {exchange.spent}." if exchange.spent else ""
            raise ModelError(f"{model} gave no usable reply. {why} {stop}".strip())
        return exchange


def _account(exchange: Exchange[Hypotheses], model: str) -> list[str]:
    if not (calls := exchange.calls):
        return []
    tokens = sum(call.prompt_tokens + call.reply_tokens for call in calls)
    cost = f"{counted(len(calls), 'call')}, {tokens:,} tokens"
    if cached := sum(call.cached for call in calls):
        cost += f", {cached} from the cache"
    problems = dict.fromkeys(problem.splitlines()[0] for problem in exchange.problems)
    return [f"asked  {model}: {cost}", *(f"unusable  {problem}" for problem in problems)]


class Turn:
    """One turn of the tools, which answers a request. `notes` holds what it has written."""

    def __init__(self, tools: Tools, state: State) -> None:
        self._tools, self._study, self._state = tools, tools.study, state
        self._notebook, self.notes = state.notebook, list[Note]()
        self._ideas, self._draft = list(state.notebook.ideas), state.notebook.draft

    def review(self) -> Notebook:
        """The notebook as a task begins: what verification decided, and how the library does."""
        state, notebook = self._state, self._notebook
        current = (note for note in notebook.notes if note.word not in ("kept", "not kept"))
        self._notebook = notebook.changed(notes=tuple(current))
        for one in state.candidates:
            if one.rule.origin == "model" and one.fate:
                title = f'{self._id(one.rule.expression)} "{one.rule.name}"'
                self._note("not kept", f"{title}: {one.fate}", 0.3)
        self._draft = tuple(state.kept_rules)
        for rule in self._draft:
            title = f'{self._id(rule.expression)} = {idea_of(rule.expression)} "{rule.name}"'
            by = "yours" if rule.origin == "model" else "from a standard vocabulary"
            self._note("kept", f"{title}, higher for {rule.favours}, {by}: {rule.sentence}", 1)
        if self._draft:
            self._score()
        return self._written()

    def answer(self, dialogue: Dialogue, most: int) -> Notebook:
        """The notebook after its request: scored first, so that ideas are measured against that."""
        notebook, request = self._notebook, self._notebook.request
        assert request
        if request.notes.strip():
            self._note("notes", one_line(request.notes, _LONGEST_NOTES), 0.2)
        listed = (
            re.findall(r"\w+", t) if _IDS.fullmatch(t.strip()) else [t] for t in request.score
        )
        scored = self._expressions(chain(*listed), _MOST_AT_ONCE)
        measured = self._expressions(request.measure, most)
        if rescored := bool(scored) and {idea_of(r.expression) for r in self._draft} != set(scored):
            kept = {idea_of(rule.expression): rule for rule in self._state.kept_rules}
            self._draft = tuple(kept.get(one) or self._tools.rule(one) for one in scored)
            self._score()
        if measured:
            fit, check = fit_points(self._draft, self._study), self._check()
            self.notes += [self._tools.measure(one, fit, check, self._id) for one in measured]
        if looks := one_line(request.look).casefold() not in ("", "no", "none", "false"):
            self.notes += self._tools.look(one_line(request.look), self._draft, self._id)
        proposed, refused = self._proposed(request.rules, dialogue)
        # A model that only repeats itself is told to finish.
        goes_on = request.measure or request.score or looks
        learns = rescored or looks or len(self._ideas) > len(notebook.ideas) or not notebook.turn
        calls = notebook.calls if goes_on and learns else min(notebook.calls, bool(goes_on))
        if again := refused and not calls and not notebook.sent_back:
            calls = 1
        blind = notebook.blind if notebook.turn else len(self._ideas)
        later = self._written().changed(request=None, calls=calls, blind=blind, proposed=proposed)
        return later.changed(sent_back=notebook.sent_back or again)

    def _written(self) -> Notebook:
        turn = self._notebook.turn + bool(self.notes or self._notebook.request)
        later = self._notebook.changed(turn=turn, ideas=tuple(self._ideas), draft=self._draft)
        return later.with_notes(self.notes)

    def _note(self, word: str, text: str, worth: float = 0.0) -> None:
        self.notes.append(Note(word=word, text=text, worth=worth))

    def _id(self, expression: str) -> str:
        """What the model calls an expression. From then on it counts as a hypothesis tried."""
        if (idea := idea_of(expression)) not in self._ideas:
            self._ideas.append(idea)
        return f"m{self._ideas.index(idea) + 1}"

    def _expressions(self, given: Iterable[str], most: int) -> list[str]:
        """Each id or expression in a standard form, measured. The invalid get a note."""
        found = []
        if (texts := list(dict.fromkeys(filter(str.strip, given))))[most:]:
            self._note("refused", f"{len(texts) - most} more than the {most} that fit in one call")
        for text in texts[:most]:
            bare = re.sub(r"^\s*\w+\s*=(?!=)", "", text[: 2 * LONGEST])  # we write "m7 = ..."
            try:
                tree = tree_of(_ID.sub(self._spelled, bare), self._study.signals)
                found.append(idea_of(tree.text))
                self._id(found[-1])
            except RuleError as error:
                why = one_line(str(error).splitlines()[0])
                self._note("refused", f"{one_line(text, 80)}: {why}")
        self._study.measurer.prefetch([parse(one) for one in found])
        return list(dict.fromkeys(found))

    def _spelled(self, named: re.Match[str]) -> str:
        if not 0 < int(named[1]) <= len(self._notebook.ideas):
            raise RuleError(f"Nothing had been measured as {named[0]}.")
        return f"({self._ideas[int(named[1]) - 1]})"

    def _score(self) -> None:
        own = {idea_of(rule.expression) for rule in self._draft}
        others = [one for one in self._notebook.ideas if one not in own]
        self.notes.append(self._tools.score(self._draft, others, self._check(), self._id))

    def _check(self) -> FailedChecks:
        """Verification as it would be now, among all the ideas so far."""
        study, tried = self._study, len(self._ideas)
        found = discoveries(p_values(list(map(parse, self._ideas)), study), tried)
        return lambda rule: rule_problems(rule, study, tried, found)

    def _proposed(
        self, given: Sequence[Hypothesis], dialogue: Dialogue
    ) -> tuple[tuple[Rule, ...], bool]:
        """All the task's proposals, with those of `given` whose words hold; and if any did not."""
        proposed, behaviours, refused = list(self._notebook.proposed), [], False
        for one in given[:_MOST_AT_ONCE]:
            expressions = self._expressions([one.expression or "nothing"], 1)
            behaviours += [_behaviour(one, expression) for expression in expressions]
            refused |= not expressions
        earlier = (candidate.rule for candidate in self._state.candidates)
        settled = {(r.name, r.sentence, r.expression) for r in (*proposed, *earlier)}
        new = [b for b in behaviours if (b.name, b.sentence, b.expression) not in settled]
        faults = [wording_problem(behaviour, self._study.classes) for behaviour in new]
        read = [behaviour for behaviour, fault in zip(new, faults, strict=True) if not fault]
        readings = iter(checked(dialogue, self._state.step, read, self._study.measurer))
        for behaviour, fault in zip(new, faults, strict=True):
            share, fault = (0.0, fault) if fault else next(readings)
            title = f'{self._id(behaviour.expression)} "{behaviour.name}"'
            if fault:
                self._note("refused", f"{title}: {fault}", 0.1)
                refused = True
            if not (worded := _literal(behaviour) if fault else behaviour):
                continue
            how = f"a fresh reader's measure agrees on {share:.0%} of pairs of windows"
            how = "worded from its expression, until you word it better" if fault else how
            title = f'{self._id(worded.expression)} "{worded.name}": {worded.sentence}'
            self._note("proposed", f"{title}\n  {how}", 0.3)
            rule = Rule.of(worded, "model")
            others = (
                r for r in proposed if r.name != rule.name and r.expression != rule.expression
            )
            proposed = [*others, rule]
        return tuple(proposed), refused


def _behaviour(given: Hypothesis, expression: str) -> Behaviour:
    """The model's words on a measure. The unit follows from the expression."""
    sentence = one_line(given.description).rstrip(".")
    words = {"name": one_line(given.name), "sentence": sentence and f"{sentence}."}
    if parse(expression).op in _SHARES:
        return behaviour_of(f"100 * {expression}", "model", unit="%", **words)
    return behaviour_of(expression, "model", **words)


def _literal(behaviour: Behaviour) -> Behaviour | None:
    """The behaviour named by its expression in words, if that is short enough for a name."""
    sentence = behaviour_of(idea := idea_of(behaviour.expression)).sentence
    name = sentence.removeprefix("The ").rstrip(".")
    given = Hypothesis(name=name[0].upper() + name[1:], description=sentence, expression=idea)
    return _behaviour(given, idea) if len(name) <= LONGEST_WORDS["name"] else None
