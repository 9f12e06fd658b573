"""The review app, driven by keys."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.events import Key

from svbrd.api.edits import add_rule, edit_rule
from svbrd.api.rules import list_rules
from svbrd.editing.editor import Editor
from svbrd.rules.scoring.metrics import Distribution
from svbrd.ui.review.app import ReviewApp
from svbrd.ui.terminal.charts import sparkline, text_histogram
from tests.support.reviewed import GOOD, reviewed


@pytest.fixture
def session(tmp_path_factory, _own_folder):
    made = reviewed(tmp_path_factory)
    edit_rule("R1", condition=GOOD, context="", favours="AV", reason="[/bold] \x1b[2J plainer")
    return made


def drive(*steps, size=(80, 24)):
    """A step is keys parted by spaces, or a function of the app. Gives the screen after each."""

    async def run():
        app, screens = ReviewApp(), []
        async with app.run_test(size=size) as pilot:
            for step in steps:
                step(app) if callable(step) else await pilot.press(*step.split())
                await pilot.pause()
                while any(not worker.is_finished for worker in app.workers):
                    await pilot.pause(0.02)
                await pilot.pause()
                strips = app.screen._compositor.render_strips()
                screens.append("\n".join(strip.text for strip in strips))
        return screens

    return asyncio.run(run())


def active():
    return list_rules().cards[0].rule


def test_every_view_fits_a_small_terminal(session):
    charts, card, failures, history, libraries = drive("", "2", "3", "4", "5")
    for words in (
        "Library 2",
        "Rides jerkily",
        "AV: 100% < 0.3",
        "HDV: 0% < 0.3",
        "┃",
        "m/s3",
        "q Quit",
    ):
        assert words in charts
    assert "Rides jerkily: low means AV" in card
    assert "gets wrong at least once: 0" in failures
    assert "[/bold]" in history
    assert "\x1b" not in history + libraries
    assert "discovered in session 1" in libraries


def test_figures_follow_the_typing_and_enter_saves(session):
    opened, typed, saved, failures = drive("e", "backspace 8", "tab tab tab tab w h y enter", "3")
    assert "Verdicts flip for 0 of" in opened
    effect = Editor().previewer().verification(active(), list_rules().library)
    accuracy = effect.figures.scores.balanced_accuracy
    assert accuracy < 0.95
    assert f"Balanced accuracy 100.0% {accuracy:.1%}" in " ".join(typed.split())
    assert "< 0.8" in typed
    assert "Library 3" in saved
    assert (active().condition, list_rules().cards[0].reason) == ("std(jerk) < 0.8", "why")
    assert " HDV " in failures.split("Truth")[1]


def test_a_graded_rule_is_edited_by_its_thresholds(tmp_path_factory):
    reviewed(tmp_path_factory)
    first = active()
    drive("e", "ctrl+u 0 . 1 comma 0 . 2", "enter")
    assert (active().name, active().thresholds) == (first.name, (0.1, 0.2))


def test_keys_that_arrive_together_keep_their_order(session):
    def burst(app):
        for key, character in (("backspace", None), ("4", "4"), ("5", "5"), ("enter", None)):
            app.post_message(Key(key, character))

    drive("e", burst, "")
    assert active().condition == "std(jerk) < 0.45"


def test_a_rule_with_a_mistake_is_not_saved(session):
    *_, mistaken, closed = drive("e", "home delete", "enter", "escape")
    assert "Did you mean std?" in mistaken
    assert "Library 2" in closed
    assert list_rules().id == 2


def test_add_retire_undo_and_revert(session):
    count, first = len(list_rules().cards), list_rules(library=1).library
    seen = []

    def look(app):
        seen.append((list_rules().id, len(list_rules().cards)))

    typed = "a i q r ( j e r k ) > . 3 enter"
    drive(typed, look, "r", "enter", look, "u", "u", look, size=(120, 40))
    assert seen == [(3, count + 1), (4, count), (2, count)]
    asked, _ = drive("4 down enter", "enter")
    assert "exactly those of library 1" in " ".join(asked.split())
    assert [e.fired for e in list_rules().library.entries] == [e.fired for e in first.entries]
    assert active().condition == first.rules[0].condition


def test_undo_spares_somebody_elses_change(session):
    drive(lambda app: add_rule("iqr(jerk) > 0.3"), "u")
    assert list_rules().id == 3


def test_without_its_data_the_app_still_shows_the_rules(session):
    shutil.copy(session.data, "moved.parquet")
    add_rule("iqr(jerk) > 0.3", data="moved.parquet")
    Path("moved.parquet").unlink()
    charts, card, editing = drive("", "2", "e 1 enter")
    assert "has moved" in charts
    assert "has moved" in editing
    assert "Measures" in card


def test_the_app_needs_a_terminal(cli, session):
    assert "needs a terminal" in cli("review", status=1).err


def test_a_histogram_puts_the_threshold_between_the_classes():
    values = {"AV": np.linspace(0, 1, 200), "HDV": np.linspace(3, 4, 200)}
    _, _, av, _, hdv, axis = text_histogram(
        Distribution("x", "m", values, [("<", 2)]), 41, 1
    ).plain.split("\n")
    assert av.index("┃") == hdv.index("┃") == axis.index("─2─") + 1
    assert [bool(side.strip()) for side in av.split("┃")] == [True, False]
    assert [bool(side.strip()) for side in hdv.split("┃")] == [False, True]


@pytest.mark.parametrize(("op", "left"), [("<=", True), (">", True), ("<", False), (">=", False)])
def test_a_value_on_the_threshold_is_drawn_on_its_own_side(op, left):
    values = {"AV": np.ones(9), "HDV": np.array([0.0, 3.0])}
    bars = text_histogram(Distribution("x", "", values, [(op, 1)]), 30, 1).plain.split("\n")[2]
    assert bars.strip() == ("█┃" if left else "┃█")


@given(st.lists(st.floats(-1e9, 1e9), max_size=6), st.lists(st.floats(-1e200, 1e200), max_size=3))
def test_any_histogram_fits_its_width(values, limits):
    both = {"AV": np.array(values), "HDV": np.array(values[:1])}
    chart = text_histogram(Distribution("x", "", both, [("<", limit) for limit in limits]), 34, 2)
    assert max(map(len, chart.plain.split("\n"))) <= 34


def test_a_sparkline_leaves_holes_blank():
    assert sparkline(np.arange(4.0), np.array([0, np.nan, 1, 7]), 4) == "▁ ▂█"
