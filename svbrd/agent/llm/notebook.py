"""The model's notebook: what it has measured and proposed. It is part of the graph's state."""

from collections.abc import Sequence

from svbrd.prompts.render import count_tokens
from svbrd.prompts.replies import Hypotheses
from svbrd.rules.frozen import Frozen
from svbrd.rules.language.parser import parse
from svbrd.rules.rule import Rule


def idea_of(expression: str) -> str:
    """An expression as the notebook holds it: in a standard form, and a share not in percent."""
    tree = parse(expression)
    percent = tree.op == "*" and tree.args[0].op == "constant" and tree.args[0].value == 100
    return (tree.args[1] if percent else tree).text


class Note(Frozen):
    """One entry. Its first line can stand for it when room is short."""

    word: str  # its kind, such as "measured"
    text: str
    worth: float = 0.0  # the least worthy go first when even first lines do not fit
    turn: int = 0


class Notebook(Frozen):
    notes: tuple[Note, ...] = ()
    turn: int = 0  # the requests that the tools have answered
    ideas: tuple[str, ...] = ()  # every expression measured; the first is called m1
    blind: int = 0  # how many of them were chosen before the model had seen any result
    draft: tuple[Rule, ...] = ()  # the scorecard against which ideas are measured
    # The rest is about the task in hand, and is cleared when its proposals go to be verified.
    task: str = ""  # the node that the tools answer to
    calls: int = 0  # left for it
    request: Hypotheses | None = None  # waits for the tools
    proposed: tuple[Rule, ...] = ()
    sent_back: bool = False  # whether refused proposals have earned their one extra call
    spent: str | None = None  # the limit that was reached, if one was

    @property
    def draft_ids(self) -> list[str]:
        return [f"m{self.ideas.index(idea_of(rule.expression)) + 1}" for rule in self.draft]

    def with_notes(self, notes: Sequence[Note]) -> "Notebook":
        return self.changed(notes=(*self.notes, *(note.changed(turn=self.turn) for note in notes)))

    def closed(self) -> "Notebook":
        """The same with no task in hand."""
        lasting = ("notes", "turn", "ideas", "blind", "draft")
        return Notebook(**{name: getattr(self, name) for name in lasting})

    def within(self, room: int) -> list[str]:
        """The entries in order, in at most `room` tokens.

        Older ones shrink to their first line, and then the least worthy go. The latest results
        give way last.
        """
        texts = [f"{note.word}: {note.text}" for note in self.notes]
        used = sum(count_tokens(text) + 1 for text in texts)
        for latest in (False, True):
            places = [
                at for at, note in enumerate(self.notes) if (note.turn == self.turn) == latest
            ]
            unworthy = sorted(places, key=lambda at: self.notes[at].worth)
            steps = [(at, texts[at].partition("\n")[0]) for at in (unworthy if latest else places)]
            for at, shorter in steps + [(at, "") for at in unworthy]:
                if used <= room:
                    break
                used -= count_tokens(texts[at]) - count_tokens(shorter) + (not shorter)
                texts[at] = shorter
        return [text for text in texts if text]
