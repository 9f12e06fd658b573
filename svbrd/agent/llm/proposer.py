"""The model proposer: a language model writes the hypotheses, and the data decides."""

from collections.abc import Callable, Sequence
from functools import partial

from svbrd.agent.llm.briefs import Writer, discovery_prompt, reflection_prompt
from svbrd.agent.llm.dialogue import Dialogue, Exchange, Item, Parsed
from svbrd.agent.llm.hypotheses import one_line, rule_from, shape_of
from svbrd.agent.llm.server import find_server
from svbrd.agent.llm.survey import Survey
from svbrd.agent.search.proposer import screened_measures
from svbrd.agent.state import Briefing, Candidate, Proposals, Proposer, Revision, Settings
from svbrd.errors import ModelError
from svbrd.progress import Progress, silent, working
from svbrd.prompts.render import longest_fitting
from svbrd.prompts.replies import MOST_RULES, Changes, Hypotheses, Reply
from svbrd.rules.language.parser import RuleError
from svbrd.rules.rule import Origin, Rule
from svbrd.rules_db.calls import read_calls
from svbrd.rules_db.store import Store
from svbrd.wording import counted

_LATER_RULES = 10  # asked for once the library has some
_RESERVE = 2200  # tokens of the context, for the reply and for what may be sent back about it


def model_proposer(
    settings: Settings,
    base_url: str | None,
    store: Store | None = None,
    session_id: int | None = None,
    progress: Progress = silent,
) -> Proposer | None:
    """The model proposer, or None for the search alone. This checks the server's settings only."""
    if settings.proposer == "search" or not settings.model:
        return None
    from svbrd.agent.llm.client import Client  # `openai` is slow to import

    client = Client(settings.model, find_server(base_url, settings.server))
    dialogue = Dialogue(client, store, session_id, settings.limits)
    if store and session_id:
        with store.reading() as db:
            dialogue.log = read_calls(db, session_id)
    return ModelProposer(dialogue, progress)


class ModelProposer:
    origin: Origin = "model"

    def __init__(self, dialogue: Dialogue, progress: Progress) -> None:
        self._dialogue, self._progress = dialogue, progress
        self._survey: Survey | None = None

    def discover(self, briefing: Briefing) -> Proposals:
        survey, state = self._survey_of(briefing), briefing.state
        # A small context has room for few rules: 6 in 4,096 tokens, and all 20 in 8,192.
        room = max(3, (self._dialogue.client.server.context_tokens - 2048) // 300)
        wanted = min(room, _LATER_RULES if state.kept else MOST_RULES)
        write, read = discovery_prompt(briefing, survey, wanted), partial(_rules_in, briefing, [])
        exchange, notes = self._ask(briefing, write, Hypotheses, read)
        # Thresholds are refitted, so a rule that was tried is not made new by another number.
        known = {shape_of(candidate.rule) for candidate in state.candidates}
        new = {rule.text: rule for rule in exchange.items if shape_of(rule) not in known}
        if repeats := len(exchange.items) - len(new):
            notes.append(f"repeats  {repeats} of the model's rules had been proposed already")
        rules, tried = list(new.values()), len(new)
        if state.round == 1 and briefing.settings.proposer == "llm":  # or the search counts them
            tried += len(survey.measures)
        return Proposals(rules=rules, tried=tried, notes=notes, spent=exchange.spent)

    def reflect(self, briefing: Briefing, weak: Sequence[Candidate]) -> Proposals:
        write = reflection_prompt(briefing, self._survey_of(briefing), weak)
        read = partial(_revisions_in, briefing, weak)
        exchange, notes = self._ask(briefing, write, Changes, read)
        revisions, tried, kinds = [], 0, briefing.settings.kinds
        for revision in {revision.of.number: revision for revision in exchange.items}.values():
            if revision.rule is None:
                revisions.append(revision)
            elif revision.rule.text != revision.of.rule.text and revision.rule.kind in kinds:
                revisions.append(revision)
                tried += 1
        return Proposals(revisions=revisions, tried=tried, notes=notes, spent=exchange.spent)

    def _survey_of(self, briefing: Briefing) -> Survey:
        study = briefing.study
        if self._survey is None or self._survey.study is not study:
            self._survey = Survey(
                study, screened_measures(study, briefing.settings, self._progress)
            )
        return self._survey

    def _ask(
        self,
        briefing: Briefing,
        write: Writer,
        schema: type[Reply],
        read: Callable[[Reply], Parsed[Item]],
    ) -> tuple[Exchange[Item], list[str]]:
        dialogue, state = self._dialogue, briefing.state
        model, context = dialogue.client.model, dialogue.client.server.context_tokens
        prompt = longest_fitting(write, context, _RESERVE)
        try:
            with working(self._progress, f"Asking {model}"):
                exchange = dialogue.ask(state.step, prompt, schema, read)
            if briefing.settings.proposer == "llm" and not any(c.usable for c in dialogue.log):
                dialogue.forget(exchange)
                why = exchange.problems[0] if exchange.problems else ""
                stop = f"Stopped: {exchange.spent}." if exchange.spent else ""
                raise ModelError(f"{model} gave no usable reply. {why} {stop}".strip())
        except ModelError as error:
            if dialogue.session_id is None:
                raise
            raise ModelError(
                f"{error}\nThe active library is unchanged. 'svbrd sessions "
                f"{dialogue.session_id}' shows the calls, and --resume goes on from here."
            ) from None
        return exchange, _account(exchange, model)


def _account(exchange: Exchange[Item], model: str) -> list[str]:
    if not (calls := exchange.calls):
        return []
    tokens = sum(call.prompt_tokens + call.reply_tokens for call in calls)
    cost = f"{counted(len(calls), 'call')}, {tokens:,} tokens"
    if cached := sum(call.cached for call in calls):
        cost += f", {cached} from the cache"
    problems = dict.fromkeys(problem.splitlines()[0] for problem in exchange.problems)
    return [f"asked  {model}: {cost}", *(f"unusable  {problem}" for problem in problems)]


def _rules_in(briefing: Briefing, so_far: list[Rule], reply: Hypotheses) -> Parsed[Rule]:
    """The reply's valid rules and its problems. `so_far` gathers those of earlier attempts."""
    rules, problems = [], []
    for it in reply.rules[: 2 * MOST_RULES]:
        try:
            rules.append(
                rule_from(it.condition, it.context, it.favours, it.description, briefing.study)
            )
        except RuleError as error:
            problems.append(_about(it.condition, error))
    so_far += rules
    if not (so_far or problems) and briefing.state.round == 1:
        problems.append("The reply has no rules.")
    return rules, problems


def _revisions_in(
    briefing: Briefing, weak: Sequence[Candidate], reply: Changes
) -> Parsed[Revision]:
    by_id = {str(number): candidate for number, candidate in enumerate(weak, 1)}
    revisions, problems = [], []
    for it in reply.revisions[: 2 * MOST_RULES]:
        action = it.action.strip().lower()
        reason = f'the model said "{one_line(it.reason)}"'
        if (of := by_id.get("".join(filter(str.isdigit, it.id)))) is None:
            problems.append(f"No rule has the id '{one_line(it.id)}'. Use 1 to {len(weak)}.")
        elif action in ("drop", "keep"):
            revisions.append(Revision(of, of.rule if action == "keep" else None, reason))
        else:
            condition = it.condition.strip() or of.rule.condition
            try:
                rule = rule_from(condition, it.context, of.rule.favours, "", briefing.study)
                revisions.append(Revision(of, rule, reason))
            except RuleError as error:
                problems.append(f"id {one_line(it.id)}: {_about(condition, error)}")
    return revisions, problems


def _about(condition: str, error: RuleError) -> str:
    return f"In the rule '{one_line(condition)[:80]}': {error}"
