"""The session as a LangGraph graph."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, cast

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context

from svbrd.agent.llm.proposer import Analyst
from svbrd.agent.nodes import Nodes, Update
from svbrd.agent.state import Settings, State
from svbrd.errors import InputError
from svbrd.rules.learning.study import make_study
from svbrd.rules.rule import Setup
from svbrd.trajectories.classes import classes_of
from svbrd.trajectories.splits import split_unit
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import choose_window

# Told of each finished node: its step number, its name and its log.
Listener = Callable[[int, str, list[str]], None]


def build_graph(nodes: Nodes, listener: Listener) -> StateGraph[State]:
    graph = StateGraph(State)

    def add_node(name: str, node: Callable[[State], Update]) -> None:
        def step(state: State) -> dict[str, Any]:
            after, log = node(state)
            listener(state.step, name, log)
            # As plain JSON, so that a checkpoint holds no object of ours.
            return after.changed(step=state.step + 1).model_dump(mode="json")

        graph.add_node(name, step)

    def after_asking(state: State) -> Literal["measure", "verify"]:
        return "measure" if state.notebook.request else "verify"

    def after_measure(state: State) -> Literal["discover", "reflect"]:
        return "reflect" if state.notebook.task == "reflect" else "discover"

    def after_verify(state: State) -> Literal["discover", "reflect", "judge"]:
        return "judge" if state.stop else "reflect" if nodes.weak_rules(state) else "discover"

    add_node("discover", nodes.discover)
    add_node("measure", nodes.measure)
    add_node("verify", nodes.verify)
    add_node("reflect", nodes.reflect)
    add_node("judge", nodes.judge)
    graph.add_edge(START, "discover")
    graph.add_conditional_edges("discover", after_asking)
    graph.add_conditional_edges("measure", after_measure)
    graph.add_conditional_edges("verify", after_verify)
    graph.add_conditional_edges("reflect", after_asking)
    graph.add_edge("judge", END)
    return graph


def run_graph(
    nodes: Nodes,
    listener: Listener = lambda step, node, log: None,
    checkpointer: BaseCheckpointSaver[str] | None = None,
    thread: str = "",
) -> State:
    """The final state, going on from the thread's last checkpoint if it has one."""
    config: Any = {"configurable": {"thread_id": thread}}
    saved = checkpointer.get(config) if checkpointer else None
    if checkpointer and saved and "candidates" not in saved["channel_values"]:
        # No node has finished, or version 0.1 saved the state under one key. Starting again gives
        # the same steps, and a model's replies come from the session's log.
        checkpointer.delete_thread(thread)
        saved = None
    graph = build_graph(nodes, listener).compile(checkpointer)
    start = None if saved else cast(State, State().model_dump(mode="json"))
    with _no_tracing():
        # Without "sync", a kill can lose the checkpoint of a finished node.
        final = graph.invoke(start, config, durability="sync" if checkpointer else None)
    return State.model_validate(final)


@contextmanager
def _no_tracing() -> Iterator[None]:
    """Tracing switched on in the environment would upload every step.

    LangChain raises an error on seeing one of its two older variables, so those are hidden.
    """
    older = [name for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER") if name in os.environ]
    hidden = {name: os.environ.pop(name) for name in older}
    try:
        with tracing_context(enabled=False):
            yield
    finally:
        os.environ.update(hidden)


def setup_for(tracks: Tracks, settings: Settings) -> Setup:
    """The window and classes that a session on these labelled tracks uses."""
    window, classes = choose_window(settings.window, tracks), classes_of(tracks)
    setup = Setup(window=window, label=settings.label, classes=classes, simulated=tracks.simulated)
    setup = setup.changed(same_instrument=settings.same_instrument)
    setup.check_classes()
    if others := {rule.favours for rule in settings.start} - set(setup.classes):
        raise InputError(
            f"The starting library has rules for {min(others)}, but the classes in "
            f"'{setup.label}' are {' and '.join(setup.classes)}. Leave out --start."
        )
    return setup


def learn(tracks: Tracks, settings: Settings, model: Analyst | None = None) -> State:
    """The final state of a session on all of the labelled `tracks`. Nothing is stored."""
    setup, unit = setup_for(tracks, settings), split_unit(tracks.segments)
    return run_graph(Nodes(make_study(tracks, setup, unit, settings.seed), settings, model))
