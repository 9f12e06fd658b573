"""The model as judge: its verdict on each case, or on those where the scorecard is unsure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, Literal

import numpy as np
import pandas as pd

from svbrd.agent.llm.client import Client
from svbrd.agent.llm.dialogue import Dialogue, Parsed
from svbrd.agent.llm.server import LastingError, find_server
from svbrd.agent.llm.words import one_line
from svbrd.errors import InputError, ModelError
from svbrd.progress import Progress, silent
from svbrd.prompts.render import count_tokens, excerpt, fill_template, longest_fitting
from svbrd.prompts.replies import Opinion, opinion_on
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import UNKNOWN, Library
from svbrd.rules.scoring.figures import Verification
from svbrd.rules.scoring.scorecard import Verdicts, apply, per_vehicle, prior_odds
from svbrd.rules_db.calls import JudgementRow, known_verdicts
from svbrd.rules_db.sessions import add_session, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.arrays import Floats, Ints

_REPLY_TOKENS = 100  # what a verdict with its reasoning takes, without a model's own thinking
_MOST_CONCURRENCY = 64
_FAILURES_IN_A_ROW = 10  # then the server is left alone
_ENOUGH_TO_TELL = 3  # cases of each class that show a model to give one answer always

# The model's verdict and reasoning; or None, and why it gave none.
ModelVerdict = tuple[str | None, str]
_SURE = 0.75  # the cascade leaves a verdict to the scorecard from this probability up
_EXCERPT = 15.0  # s
_RESERVE = 1000  # tokens of the context, for the reply

# How each rule did on the learning data, by its text. A built-in library may have none.
Verifications = Mapping[str, Verification]


@dataclass(frozen=True)
class CallEstimate:
    """What a batch will take, before anything is sent."""

    calls: int
    tokens: int
    cached: int  # further cases, answered before
    model: str
    server: str


@dataclass(frozen=True, eq=False)
class Cases:
    verdicts: Verdicts  # the scorecard's, for every case
    prompts: dict[int, str]  # for those that the model is asked about, by position


@dataclass(frozen=True)
class ModelJudge:
    mode: Literal["llm", "cascade"]
    client: Client
    store: Store | None  # where calls and verdicts are kept
    concurrency: int
    announce: Callable[[CallEstimate], None]  # may raise, to stop the batch
    progress: Progress

    @staticmethod
    def connect(
        mode: Literal["llm", "cascade"],
        model: str | None,
        base_url: str | None,
        store: Store | None = None,
        concurrency: int = 4,
        announce: Callable[[CallEstimate], None] = lambda estimate: None,
        progress: Progress = silent,
    ) -> "ModelJudge":
        """A judge with these settings, which are checked. Nothing is sent yet."""
        if not model:
            raise InputError(f"--judge {mode} needs a model: pass --model or set SVBRD_MODEL.")
        if not 1 <= concurrency <= _MOST_CONCURRENCY:
            raise InputError(f"Concurrency is 1 to {_MOST_CONCURRENCY} calls, not {concurrency}.")
        client = Client(model, find_server(base_url))
        return ModelJudge(mode, client, store, concurrency, announce, progress)

    def cases(
        self,
        library: Library,
        measurer: Measurer,
        verifications: Verifications,
        per: Literal["window", "vehicle"] = "window",
        by_label: bool = False,
        share: float | None = None,
    ) -> Cases:
        """The scorecard's verdicts and the prompts, which hold no label or id. A scrap has none."""
        windows, each = measurer.windows, apply(library, measurer)
        verdicts = per_vehicle(each, by_label) if per == "vehicle" else each
        verdicts = verdicts.with_prior(prior_odds(share))
        members = _members(each.ids, verdicts.ids, by_label) if per == "vehicle" else None
        asked = ~verdicts.scrap & bool(library.entries)
        if self.mode == "cascade":
            asked &= (verdicts.doubt != "") | (np.abs(verdicts.p - 0.5) < _SURE - 0.5)
        odds, prompts = each.odds, {}
        for case in np.flatnonzero(asked).tolist():
            own = members[case] if members else np.array([case])
            own = own[windows.usable[own]]
            if not len(own):
                continue
            typical = int(own[np.argsort(odds[own], kind="stable")[len(own) // 2]])
            facts = {
                "library": library,
                "share": share,
                "windows": len(own),
                "doubt": verdicts.doubt[case],
                "results": _results(verdicts, case, measurer, own, verifications),
            }

            def write(detail: float, at: int = typical, facts: dict[str, Any] = facts) -> str:
                shown = excerpt(windows, at, _EXCERPT * detail)
                return fill_template("judge", **facts, detail=detail, window=shown)

            prompts[case] = longest_fitting(write, self.client.server.context_tokens, _RESERVE)
        return Cases(verdicts, prompts)


@dataclass(frozen=True, eq=False)
class Judged:
    verdicts: Verdicts  # the scorecard's
    answers: dict[int, ModelVerdict]  # the model's, by position

    @property
    def said(self) -> Floats:
        """1 for the first class, 0 for the second, NaN for unknown."""
        said, (first, second) = self.verdicts.said, self.verdicts.library.classes
        for case, (verdict, _) in self.answers.items():
            said[case] = 1 if verdict == first else 0 if verdict == second else np.nan
        return said


def decide(
    judge: ModelJudge, batches: Sequence[Cases], session: SessionRow | None = None
) -> list[Judged]:
    """The model's verdicts on each batch. They are stored as they come, and never asked twice."""
    classes, store = batches[0].verdicts.library.classes, judge.store
    rows, prompts = _requests(judge.client, batches)
    answers: dict[str, ModelVerdict] = {}
    if store:
        with store.reading() as db:
            answers.update(known_verdicts(db, list(prompts)))
    waiting = [(own[0].step, prompts[key], key) for key, own in rows.items() if key not in answers]
    tokens = sum(count_tokens(prompt) + _REPLY_TOKENS for _, prompt, _ in waiting)
    server = judge.client.server.address
    judge.announce(CallEstimate(len(waiting), tokens, len(answers), judge.client.model, server))
    if store and session:
        with store.writing() as db:
            add_session(db, session, {})
    session_id = session.id if store and session else None

    def record(keys: Sequence[str]) -> None:
        done = [row for key in keys for row in rows[key]]
        for row in done:
            row.session_id, (row.verdict, row.reasoning) = session_id, answers[row.digest]
        if store:
            with store.writing() as db:
                db.add_all(done)

    record(list(answers) if session_id else [])
    for key, answer in _ask_about(judge, waiting, classes, session_id):
        answers[key] = answer
        record([key])
    if store and session_id:
        with store.writing() as db:
            read_session(db, session_id).status = "finished"
    in_order = iter(sorted((row for own in rows.values() for row in own), key=lambda r: r.step))
    return [
        Judged(one.verdicts, {case: answers[next(in_order).digest] for case in one.prompts})
        for one in batches
    ]


def warnings_of(judged: Sequence[Judged]) -> list[str]:
    answers = [answer for part in judged for answer in part.answers.values()]
    notes = []
    if failed := [reason for verdict, reason in answers if verdict is None]:
        notes.append(
            f"The model gave no verdict on {len(failed):,} of {len(answers):,} cases, which are "
            f"unknown. Run the command again to ask about just those. {failed[0]}"
        )
    if unfounded := sum(int((~np.isnan(p.said) & (p.verdicts.doubt != "")).sum()) for p in judged):
        notes.append(
            f"{unfounded:,} of the model's verdicts are on cases outside the library's experience, "
            "where the scorecard gives none. Nothing shows that the model is right there."
        )
    given = {verdict for verdict, _ in answers if verdict}
    scorecard = np.concatenate([part.verdicts.said[list(part.answers)] for part in judged])
    both = min((scorecard == 0).sum(), (scorecard == 1).sum()) >= _ENOUGH_TO_TELL
    if len(given) == 1 and both and not failed:
        notes.append(
            f"The model said {given.pop()} every time, where the scorecard sees both classes. "
            "Small models do this whatever they are shown: do not rely on these verdicts."
        )
    return notes


def _requests(
    client: Client, batches: Sequence[Cases]
) -> tuple[dict[str, list[JudgementRow]], dict[str, str]]:
    """The cases of each distinct request, and its prompt."""
    rows, prompts, step = dict[str, list[JudgementRow]](), dict[str, str](), 0
    for one in batches:
        ids = one.verdicts.ids[["recording", "vehicle", "t_start", "t_end"]].iloc[list(one.prompts)]
        for names, prompt in zip(ids.to_dict("records"), one.prompts.values(), strict=True):
            key, step = client.digest(prompt, Opinion), step + 1
            row = JudgementRow(step=step, digest=key, **{str(k): v for k, v in names.items()})
            rows.setdefault(key, []).append(row)
            prompts[key] = prompt
    return rows, prompts


def _ask_about(
    judge: ModelJudge,
    waiting: Sequence[tuple[int, str, str]],
    classes: tuple[str, str],
    session_id: int | None,
) -> Iterator[tuple[str, ModelVerdict]]:
    failures: list[ModelError] = []  # since the last answer
    schema, task = opinion_on(classes), f"Asking {judge.client.model}"

    def ask(case: tuple[int, str, str]) -> tuple[str, ModelVerdict]:
        step, prompt, key = case
        so_far = failures.copy()
        if len(so_far) >= _FAILURES_IN_A_ROW or any(isinstance(e, LastingError) for e in so_far):
            return key, (None, f"Not asked, after this failure: {so_far[-1]}")
        try:
            dialogue = Dialogue(judge.client, judge.store, session_id)
            exchange = dialogue.ask(step, prompt, schema, partial(_verdict_in, classes))
        except ModelError as error:
            failures.append(error)
            return key, (None, str(error))
        failures.clear()
        return key, exchange.items[0] if exchange.items else (None, exchange.problems[0])

    judge.progress(task, 0, len(waiting))
    # Unlike an executor's, this pool's threads do not hold up Ctrl-C until their calls return.
    with ThreadPool(judge.concurrency) as pool:
        for done, result in enumerate(pool.imap_unordered(ask, waiting), 1):
            yield result
            judge.progress(task, done, len(waiting))


def _verdict_in(classes: tuple[str, str], reply: Opinion) -> Parsed[ModelVerdict]:
    names, said = (*classes, UNKNOWN), reply.verdict.strip()
    same = [said] if said in names else [n for n in names if n.casefold() == said.casefold()]
    if not same:
        return [], [f"The verdict must be one of {', '.join(names)}, not '{one_line(said)}'."]
    return [(same[0], one_line(reply.reasoning, 2000))], []


def _members(windows: pd.DataFrame, vehicles: pd.DataFrame, by_label: bool) -> list[Ints]:
    """The positions of each vehicle's windows."""
    keys = ["recording", "vehicle", *["label"] * by_label]
    cases = pd.MultiIndex.from_frame(vehicles[keys])
    case = cases.get_indexer(pd.MultiIndex.from_frame(windows[keys]))
    return np.split(np.argsort(case, kind="stable"), np.cumsum(np.bincount(case))[:-1])


def _results(
    verdicts: Verdicts, case: int, measurer: Measurer, windows: Ints, verifications: Verifications
) -> list[dict[str, Any]]:
    results, classes = [], verdicts.library.classes
    for row, rule in enumerate(verdicts.library.rules):
        check, fired = verifications.get(rule.text), verdicts.outcomes[row, case]
        measured = []
        for node in rule.trees[0].measures:
            values = measurer.value(node)[windows]
            known = np.sort(values[~np.isnan(values)])
            typical = check.figures.typical.get(node.text) if check else None
            middle = known[len(known) // 2] if len(known) else None
            measured.append((middle, typical and [typical.get(name) for name in classes]))
        confidence, points = check.confidence if check else None, verdicts.points[row, case]
        result = {"rule": rule, "points": points, "confidence": confidence, "measured": measured}
        results.append({**result, "fired": None if np.isnan(fired) else fired})
    return results
