"""The model as an analyst: it asks for measurements, reads them, and proposes what holds."""

from collections.abc import Sequence
from functools import partial

from svbrd.agent.llm.dialogue import Dialogue, Exchange, Parsed
from svbrd.agent.llm.notebook import Notebook
from svbrd.agent.llm.requests import Turn
from svbrd.agent.llm.server import find_server
from svbrd.agent.llm.tools import Tools
from svbrd.agent.llm.words import LONGEST_WORDS
from svbrd.agent.state import Candidate, Settings, State
from svbrd.errors import ModelError
from svbrd.progress import Progress, silent, working
from svbrd.prompts.render import count_tokens, fill_template, longest_fitting
from svbrd.prompts.replies import Hypotheses
from svbrd.rules.rule import MAX_RULES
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
