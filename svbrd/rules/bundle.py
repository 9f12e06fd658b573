"""A library with its figures and fingerprints, where to find one, and the hashes that name it."""

import json
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from statistics import quantiles

from svbrd.errors import InputError, suggest
from svbrd.files import AnyPath
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scoring.figures import Performance, RuleFigures, Verification
from svbrd.rules.trust import Home, Trust
from svbrd.trajectories.fingerprint import Fingerprint

Measurements = tuple[
    Verification | None, RuleFigures | None
]  # on the learning data, on the test data
# The active library (None), a stored one's number, a built-in one's name, or an exported file.
LibraryName = int | AnyPath | None
BUILT_IN = Path(__file__).parents[1] / "built_in"


@dataclass(frozen=True)
class LibraryBundle:
    """A library with all that an exported file holds besides."""

    library: Library
    held_out: Performance | None = None
    figures: dict[str, Measurements] = field(default_factory=dict)  # by rule id
    learned: list[Fingerprint] = field(default_factory=list)  # no evaluation may count this data
    tested: list[Fingerprint] = field(default_factory=list)  # and no edit may learn from this
    seed: int = 0
    description: str = ""
    credit: str = ""
    # Of a file that was changed by hand: the hashes of the scorecard and, by id, of each changed
    # rule, as they were exported.
    exported_as: str = ""
    changed: dict[str, str] = field(default_factory=dict)

    @property
    def verifications(self) -> dict[str, Verification]:
        """How each rule did on the learning data, by its text, where that is known."""
        own = {rule.text: self.figures.get(rule.id, (None,))[0] for rule in self.library.rules}
        return {text: verification for text, verification in own.items() if verification}

    def assuming_trust(self) -> "LibraryBundle":
        """With the little that is known of a library from version 0.1, or from the paper.

        It gives verdicts only at the sites that its rules were verified at. On a road with no
        name, it gives them for its own recordings, and at the middle 80% of their speeds.
        """
        library, checks = self.library, self.verifications
        if library.trust or not (library.bounds or {r.origin for r in library.rules} == {"paper"}):
            return self
        sites = tuple(sorted({site for own in checks.values() for site in own.figures.sites}))
        always = [
            r for r in library.rules if r.text in checks and checks[r.text].figures.coverage > 0.95
        ]
        home = Home(sites=sites if library.bounds else ())
        if library.bounds and not any(sites):
            known = (*self.learned, *self.tested)
            speeds = [speed for one in known for *_, speed in one.probes]
            low, *_, high = quantiles(speeds, n=10) if speeds[1:] else (0, 0)
            recordings = tuple(sorted({one.recording for one in known}))
            home = Home(sites=("",), speeds=(round(low, 2), round(high, 2)), recordings=recordings)
        trust = Trust(
            home=home.changed(units_assumed=True),
            signals=tuple(sorted({name for rule in always for name in rule.signals})),
        )
        return replace(self, library=library.changed(assumed=trust))


def rule_hash(rule: Rule) -> str:
    return _hash(rule.logic)


def window_hash(library: Library) -> str:
    """A hash of the settings that a rule's own figures depend on."""
    return _hash([library.window, library.smoothing, library.label])


def scorecard_hash(library: Library) -> str:
    """A hash of all that decides a verdict. Defaults are left out, so new settings change none."""
    entries = sorted((e.rule.logic, *reversed(e.points)) for e in library.entries)
    return _hash([library.model_dump(exclude={"entries"}, exclude_defaults=True), entries])


def _hash(content: object) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def locate(library: LibraryName) -> Path | int | None:
    """The file that holds a library, or its number in the database."""
    if library is None or isinstance(library, int):
        return library
    if isinstance(library, str):
        name = library.strip().lower()
        if name.isdecimal() and len(name) < 20:
            return int(name)
        if name in built_ins():
            return built_ins()[name]
    if not Path(library).is_file():
        raise InputError(
            f"There is no library '{library}'.{suggest(str(library), built_ins())} Give a number "
            f"from 'svbrd libraries', an exported file, or one of: {', '.join(built_ins())}."
        )
    return Path(library)


def built_ins() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
