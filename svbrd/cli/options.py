"""Options that several commands share, so that they read the same everywhere."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import svbrd
from svbrd.errors import InputError

_READING = "Reading DATA"

Data = Annotated[list[Path], Argument(metavar="DATA", help="Trajectory files or folders.")]
Db = Annotated[Path, Option("--db", help="The rules database.")]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that is not this command's own kind of output.")
]
Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, help="Seed of every random choice.")]
Window = Annotated[
    str | None,
    Option(
        "--window",
        metavar="SECONDS|pass",
        help="What gets one verdict. Default: pass for short tracks, 30 for long ones.",
    ),
]
Scene = Annotated[
    Path | None,
    Option("--scene", help="A scene file with lanes and stop lines.", rich_help_panel=_READING),
]
Labels = Annotated[
    Path | None,
    Option(
        "--labels", help="A table of labels, by vehicle or recording.", rich_help_panel=_READING
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME[:UNIT]",
        help="Which of your columns plays a role, such as speed=Vel:km/h. Repeatable.",
        rich_help_panel=_READING,
    ),
]
Model = Annotated[
    str | None, Option("--model", envvar="SVBRD_MODEL", help="The model's name on its server.")
]
BaseUrl = Annotated[
    str | None, Option("--base-url", envvar="OPENAI_BASE_URL", help="An OpenAI-compatible server.")
]
Proposer = Annotated[
    Literal["llm", "search", "both"] | None,
    Option("--proposer", help="Who proposes rules. Default: search, or both if a model is set."),
]
SameInstrument = Annotated[
    bool,
    Option(
        "--same-instrument",
        help="One instrument measured both classes, so blame it for no difference between them.",
    ),
]
NewData = Annotated[
    bool,
    Option(
        "--new-data",
        help="No part of the labelled data was cut from the library's learning data, so score "
        "recordings that are too short to check.",
    ),
]
Label = Annotated[str, Option("--label", help="The two-valued column to learn.")]
Library = Annotated[
    str | None,
    Option(
        "--library",
        metavar="NUMBER|NAME|FILE",
        help="An earlier library, a built-in one or an exported file, in place of the active one.",
    ),
]

DEFAULT_DB = Path("rules.db")
LearningData = Annotated[
    list[Path] | None,
    Option(
        "--data",
        metavar="DATA",
        help="The learning data, if it has moved or the library was imported. Repeatable.",
        rich_help_panel="Reading DATA",
    ),
]


def source_of(
    data: list[Path] | None, scene: Path | None, labels: Path | None, columns: list[str] | None
) -> "svbrd.Source | None":
    if not data:
        if scene or labels or columns:
            raise InputError(
                "--scene, --labels and --column say how to read --data. Give that too."
            )
        return None

    return svbrd.Source(data, scene, labels, columns)


def command_line(db: Path, *words: object) -> str:
    """A command on this database, to paste into a shell."""
    named = () if db == DEFAULT_DB else ("--db", db)
    return shlex.join(map(str, ["svbrd", *words, *named]))
