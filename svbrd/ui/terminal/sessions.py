"""Showing sessions: the steps of one as they happen, its result, the list, and a replay."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

from svbrd.ui.terminal.output import err, out, table
from svbrd.ui.terminal.rule_text import heading
from svbrd.ui.terminal.rules import show_scorecard
from svbrd.wording import counted, percent, percent_range

if TYPE_CHECKING:
    from svbrd.api.discover import Discovery
    from svbrd.api.sessions import Replay, SessionSummary
    from svbrd.rules_db.calls import CallRow

_STYLES = {"kept": "green", "refined": "cyan", "proposed": "cyan", "notes": "italic"}
_STYLES |= dict.fromkeys(("weak", "refused", "unusable"), "yellow")
_STYLES |= dict.fromkeys(("key", "asked", "redundant", "dropped", "unchanged"), "dim")
_FEW = 12  # recordings or vehicles: with fewer, only a plain difference can be told from chance
_NAMED = 12  # held-out recordings are listed by name up to this many


def show_step(step: int, node: str, log: list[str]) -> None:
    """A line or two for each idea and decision: `svbrd sessions` has them in full."""
    _show_log(err, log, brief=True)


def _show_log(console: Console, log: list[str], brief: bool) -> None:
    for line in log:
        word, gap, rest = line.partition("  ")
        if not gap:
            console.print(line, style="bold")
            continue
        first, *details = rest.splitlines() or [""]
        entry = Table.grid(Column(width=12, style="dim"), Column(overflow="fold"))
        entry.add_row(f"  {word}", first, style=_STYLES.get(word))
        for detail in () if brief else details:
            entry.add_row("", detail.strip(), style="dim")
        console.print(entry)


def show_result(found: Discovery) -> None:
    library = found.library
    if found.matched:
        out.print("\nThe classes were not measured alike, and were matched before learning:")
        out.print("\n".join(f"  {change}" for change in found.matched), style="yellow")
        if not library.same_instrument:
            out.print("If one instrument did measure both, say so with --same-instrument.")
    if not library.entries:
        out.print(f"\nNo rule was found: {found.stopped}. The active library is now empty.")
        if len(found.learned_from) < _FEW:
            more = " Add more, or learn from all with --test-share 0." if found.tested_on else ""
            out.print(f"It learned from only {counted(len(found.learned_from), found.unit)}.{more}")
        return
    out.print(f"\n{heading(library)}", style="bold")
    show_scorecard(library, [test for _, test in found.figures])
    _show_held_out(found)
    if found.unchecked:
        out.print(f"\n{found.unchecked}")


def _show_held_out(found: Discovery) -> None:
    learned = counted(len(found.learned_from), found.unit)
    if found.held_out is None:
        out.print(f"\nLearned from {learned}. There is no test score: that needs a --test-share")
        out.print(f"above 0, and at least three {found.unit}s of a class.")
        return
    tested = counted(len(found.tested_on), f"held-out {found.unit}")
    scores = table(
        *("Per", ">Count", ">Balanced accuracy", ">95% interval", ">Verdict given", ">Right"),
        title=f"\nOn {tested}, after learning from {learned}",
    )
    for per, own in (("window", found.held_out.window), ("vehicle", found.held_out.vehicle)):
        interval = percent_range(own.interval) or "too few groups"
        shares = (percent(own.balanced_accuracy), interval, percent(own.given))
        scores.add_row(per, f"{own.count:,}", *shares, percent(own.right))
    out.print(scores)
    if (bounds := found.held_out.window.interval) and bounds[0] <= 0.5:
        out.print("The test does not show that this library is better than chance.", style="yellow")
    if found.held_out.left_out:
        out.print(f"Not scored: {found.held_out.left_out:,} windows, too short or at a standstill.")
    if len(found.tested_on) <= _NAMED:
        out.print(f"Held out: {', '.join(found.tested_on)}")


def show_sessions(sessions: list[SessionSummary]) -> None:
    rows = table(">No.", "Begun (UTC)", "Kind", "Data", ">Calls", ">Tokens", "Outcome")
    for one in sessions:
        begun, data = one.created[:16].replace("T", " "), _data([Path(p).name for p in one.data])
        cost = f"{one.usage.calls:,}", f"{one.usage.prompt_tokens + one.usage.reply_tokens:,}"
        rows.add_row(str(one.id), begun, _kind(one), data, *cost, one.stopped or one.status)
    out.print(rows)
    out.print("To read one, give its number.")


def show_replay(replay: Replay, brief: bool, prompts: bool) -> None:
    """The session as a notebook; with `prompts`, also all that was sent and received."""
    one, usage = replay.session, replay.session.usage
    out.print(f"Session {one.id}, begun {one.created}: {_kind(one)}, {one.status}", style="bold")
    if one.data:
        out.print(f"Data: {_data(one.data)}", soft_wrap=True)
    title = ""
    for step in replay.steps:
        # A node and the tools that answer it share a heading.
        if prompts or (step.title not in (title, "measure") and (step.decisions or step.calls)):
            title = step.title
            out.print(f"\n== Step {step.number}: {title}", style="bold", soft_wrap=True)
        for call in step.calls:
            _show_call(call, prompts)
        _show_log(out, step.decisions, brief)
    if usage.calls or usage.cached:
        out.print(
            f"\nIn all: {usage.calls:,} calls, {usage.prompt_tokens:,} tokens of prompts and "
            f"{usage.reply_tokens:,} of replies; {usage.cached:,} more replies from the cache."
        )


def _show_call(call: CallRow, whole: bool) -> None:
    def section(heading: str, text: str, style: str = "") -> None:
        out.print(f"-- {heading}", style="bold cyan", soft_wrap=True)
        # The margin tells a model's words from ours.
        for line in text.splitlines():
            out.print(f"| {line}", style=style, soft_wrap=True)

    if whole:
        size = f", {call.prompt_tokens:,} tokens" if call.prompt_tokens else ""
        section(f"Prompt to {call.model} at {call.server}{size}", call.prompt, "dim")
    if call.reply is None:
        section("Failed", call.fault, "red")
    elif whole or call.problems:
        section(
            f"Reply, {call.reply_tokens:,} tokens{', from the cache' * call.cached}", call.reply
        )
    if call.problems:
        section("Problems", call.problems, "yellow")


def _kind(one: SessionSummary) -> str:
    how = ", ".join(filter(None, (one.method, one.model)))
    return f"{one.kind} ({how})" if how and one.kind != "import" else one.kind


def _data(names: list[str]) -> str:
    return ", ".join(names[:2]) + (f" and {len(names) - 2:,} more" if names[2:] else "")
