"""The parts of the docs that are made from the code. `make docs` writes them."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from typer.main import get_command

import svbrd
from svbrd.cli import app
from svbrd.rules.behaviour import DIMENSIONS, vocabulary
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.trajectories.signals import SIGNALS

DOCS = Path(__file__).parent


def table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    headers = list(headers)
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in r) + " |" for r in lines)


def markdown(*tables, titles: bool = False) -> str:
    """`TextTable`s with their captions."""
    parts = (
        (f"**{t.title}**" * titles, table([h.lstrip(">") for h in t.headers], t.rows), t.caption)
        for t in tables
    )
    return "\n\n".join(text for part in parts for text in part if text)


def filled(page: str, name: str, text: str) -> str:
    """`page` with `text` between its marks `<!-- name -->` and `<!-- /name -->`."""
    block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    page, count = block.subn(lambda found: f"{found[1]}{text}\n{found[2]}", page)
    if not count:
        raise ValueError(f"The page has no block '{name}'.")
    return page


def rewrite(page: str, name: str, text: str) -> None:
    """Put a benchmark's result into its block of a page, and show it."""
    path = DOCS / page
    path.write_text(filled(path.read_text(encoding="utf-8"), name, text), encoding="utf-8")
    print(text)


def signals() -> str:
    rows = (
        (
            f"`{s.name}`",
            s.unit or s.kind,
            s.meaning + (f": {', '.join(s.values)}" if s.values else ""),
        )
        for s in SIGNALS.values()
    )
    return table(("Signal", "Unit", "Meaning"), rows)


def functions(summary: bool) -> str:
    chosen = (f for f in FUNCTIONS.values() if f.summary == summary)
    return table(("Function", "Meaning"), ((f"`{f.signature}`", f.meaning) for f in chosen))


def behaviours() -> Iterator[str]:
    for dimension in DIMENSIONS:
        yield f"## {dimension.capitalize()}"
        chosen = (b for b in vocabulary() if b.dimension == dimension)
        yield table(("Behaviour", "What is measured", "Unit", "Expression"), map(behaviour, chosen))


def behaviour(b) -> tuple[str, str, str, str]:
    marks = {"paper": " (P)", "model": " (M)"}.get(b.origin, "") + " (L)" * b.level
    marks += " (R)" * b.whole_run
    expression = f"`{(b.parameter or b).expression}`"
    if b.parameter:
        values = ", ".join(f"{value:g}" for value in b.parameter.values)
        expression += f" with {b.parameter.name} = {values}"
    return f"**{b.name}**{marks}", b.sentence, b.unit, expression


def commands(command=None, path: str = "svbrd") -> Iterator[str]:
    command = command or get_command(app)
    inner = getattr(command, "commands", {})
    if path != "svbrd" and (not inner or command.params):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield f"## {' '.join([path, *((p.metavar or p.name).upper() for p in arguments)])}"
        yield " ".join((command.help or "").split())
        if command.params:
            yield table(("Option", "Default", "Meaning"), map(option, command.params))
    for name, sub in inner.items():
        yield from commands(sub, f"{path} {name}")


def option(param) -> tuple[str, str, str]:
    kind = str(param.type_descriptor.annotation)
    choices = "|".join(re.findall(r"'([^']+)'", kind)) if "Literal" in kind else ""
    if param.param_type_name == "argument":
        name = (param.metavar or param.name).upper()
    else:
        name = (
            f"{' / '.join([*param.opts, *param.secondary_opts])} {param.metavar or choices}".strip()
        )
    unset = param.default is None or param.default is False or param.default == ""
    default = "required" if param.required else "" if unset else f"`{param.default}`"
    return f"`{name}`", default or (f"`${param.envvar}`" if param.envvar else ""), param.help or ""


def api() -> Iterator[str]:
    for name in svbrd.__all__:
        thing = getattr(svbrd, name)
        call = ""
        if not (inspect.isclass(thing) and issubclass(thing, Exception)):
            parameters = [
                p.replace(annotation=p.empty)
                for p in inspect.signature(thing).parameters.values()
                if not callable(p.default) or p.default is p.empty
            ]
            call = re.sub(r"PosixPath\(('[^']*')\)", r"\1", str(inspect.Signature(parameters)))
        yield f"### {name}\n\n`svbrd.{name}{call}`\n\n{inspect.getdoc(thing)}"


def block_of(page: str, name: str) -> str:
    text = (DOCS / page).read_text(encoding="utf-8")
    return text.split(f"<!-- {name} -->")[1].split(f"<!-- /{name} -->")[0].strip()


def video_headline() -> str:
    """The first row of the simulated and the real table, and the speed against the stock recipe."""
    simulated, real = (
        block_of("video.md", name).splitlines()[2].split(" | ") for name in ("pixels", "real")
    )
    rows = [
        ("Simulated 1080p footage: the error", *simulated[1].split(", ")),
        ("A real 720p crossroads: the disagreement", *real[3:5]),
    ]
    headers = "", "Speed, mean absolute, m/s", "Acceleration, RMS, m/s²"
    times = re.findall(r"[\d.]+ times as fast", block_of("video.md", "stock"))
    speed = [f"`svbrd extract` is {ratio} as stock YOLO tracking." for ratio in times]
    return "\n\n".join([table(headers, rows), *speed])


def pages() -> dict[Path, str]:
    blocks = {
        "rules.md": {
            "signals": signals(),
            "summaries": functions(summary=True),
            "per-sample": functions(summary=False),
        },
        "behaviours.md": {"behaviours": "\n\n".join(behaviours())},
        "commands.md": {"commands": "\n\n".join(commands())},
        "api.md": {"api": "\n\n".join(api())},
        "../README.md": {"unseen": block_of("accuracy.md", "unseen"), "video": video_headline()},
    }
    made = {}
    for name, texts in blocks.items():
        page = (DOCS / name).read_text(encoding="utf-8")
        for block, text in texts.items():
            page = filled(page, block, text)
        made[DOCS / name] = page
    return made


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
