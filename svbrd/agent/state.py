"""A session's settings, and what it knows between steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from svbrd.agent.llm.notebook import Notebook
from svbrd.errors import InputError
from svbrd.rules.behaviour import Behaviour
from svbrd.rules.frozen import Frozen
from svbrd.rules.rule import Library, Rule, RuleKind
from svbrd.rules.scoring.figures import Performance, RuleFigures, Verification
from svbrd.trajectories.windows import parse_window

ProposerName = Literal["llm", "search", "both"]


class Limits(Frozen):
    rounds: int = Field(default=4, ge=1)
    calls: int = Field(default=40, ge=1)  # to a model
    tokens: int = Field(default=500_000, ge=1)


class Settings(Frozen):
    """All that decides a session's result, besides the data and the model's replies."""

    window: Annotated[float | str, AfterValidator(parse_window)] | None = None
    label: str = "label"
    test_share: float = 0.25
    seed: int = 0
    proposer: ProposerName = "search"
    model: str | None = None
    server: str | None = None  # its address, without any key; a resumed session may use no other
    limits: Limits = Limits()
    start: tuple[Rule, ...] = ()  # hypotheses to try before any proposer's
    behaviours: tuple[Behaviour, ...] = ()  # for the search, beside the built-in ones
    measures: tuple[str, ...] = ()  # if any, it searches only the behaviours with these names
    same_instrument: bool = False  # on the user's word, one instrument measured both classes
    simple: bool = False  # one threshold a rule, and no context from the search
    # For ablations: only rules of these kinds; and without `verify`, every proposal as it comes.
    kinds: tuple[RuleKind, ...] = ("numerical", "behavioural")
    verify: bool = True


def proposer_and_model(
    proposer: ProposerName | None, model: str | None
) -> tuple[ProposerName, str | None]:
    """The two options as `Settings` holds them. With a model, both proposers are the default."""
    if proposer in ("llm", "both") and not model:
        raise InputError(f"--proposer {proposer} needs a model: pass --model or set SVBRD_MODEL.")
    proposer = proposer or ("both" if model else "search")
    return proposer, None if proposer == "search" else model


@contextmanager
def checking_options() -> Iterator[None]:
    """Turn an invalid field of `Settings` into an error that names its option."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        name = "max-" * (error.title == "Limits") + str(first["loc"][0]).replace("_", "-")
        raise InputError(f"--{name}: {first['msg']}.") from error


class Candidate(Frozen):
    """One version of one hypothesis. Its versions share a `number`."""

    number: int
    rule: Rule
    reason: str  # why this version was made
    # proposed: waits for verify. kept: in the library. weak: failed verification.
    # redundant: verified, but adds nothing. replaced: by a later version. dropped: by reflection.
    status: Literal["proposed", "kept", "weak", "redundant", "replaced", "dropped"] = "proposed"
    note: str = ""  # why it has that status
    verification: Verification | None = None
    reflected: bool = False

    @property
    def fate(self) -> str:
        """Why it is not in the library; empty if it is."""
        return "" if self.status == "kept" else f"{self.status}: {self.note}".removesuffix(": ")


class SessionResult(Frozen):
    """The final library and its test scores, from the judge node."""

    library: Library
    held_out: Performance | None  # None without test data
    alone: tuple[RuleFigures, ...]  # each rule on the test data; empty without any


class State(Frozen):
    """The graph's state: all that a session knows between two nodes."""

    candidates: tuple[Candidate, ...] = ()
    step: int = 0  # nodes finished
    round: int = 0
    reflections: int = 0  # in this round
    tried: int = 0  # hypotheses that the proposers have looked at
    found: int = 1  # how many of them are known to be real differences
    losses: tuple[float, ...] = ()  # of the library, as each round began
    chance: str | None = "nothing has been tried"  # why the labels look random; None if they don't
    notebook: Notebook = Notebook()  # the model's
    stop: str | None = None  # why the session ends
    outcome: SessionResult | None = None

    @property
    def kept(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.status == "kept"]

    @property
    def kept_rules(self) -> list[Rule]:
        return [candidate.rule for candidate in self.kept]

    def replaced(self, old: Candidate, *new: Candidate) -> "State":
        """The state with `new`, or with nothing, in the place of a candidate."""
        at = self.candidates.index(old)
        return self.changed(candidates=(*self.candidates[:at], *new, *self.candidates[at + 1 :]))

    def numbered(self, first: int = 1) -> tuple[Library, list[Candidate]]:
        """A finished session's library and candidates, with rule ids from `first` on.

        The library's rules get the first ids, in order. The versions of a hypothesis share one.
        """
        assert self.outcome
        library, number_of = self.outcome.library, {c.rule: c.number for c in self.kept}
        order = [*(number_of[rule] for rule in library.rules), *(c.number for c in self.candidates)]
        ids = {number: f"R{place}" for place, number in enumerate(dict.fromkeys(order), first)}
        return (
            library.with_rules(rule.changed(id=ids[number_of[rule]]) for rule in library.rules),
            [c.changed(rule=c.rule.changed(id=ids[c.number])) for c in self.candidates],
        )
