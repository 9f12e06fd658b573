"""Classifying trajectories with a library, and with a model as judge."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from svbrd.agent.session_data import source_record
from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.outputs import check_output, marked
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryName
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import UNKNOWN
from svbrd.rules.scoring.advice import how_far_to_trust
from svbrd.rules.scoring.scorecard import Verdicts, apply, evidence, per_vehicle, prior_odds
from svbrd.rules_db.libraries import find_library
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionInfo, SessionRow
from svbrd.threads import map_ahead
from svbrd.trajectories.source import Data, data_files, load_batches
from svbrd.trajectories.windows import cut
from svbrd.trajectories.writers import write_csv

if TYPE_CHECKING:
    from svbrd.agent.llm.model_judge import CallEstimate, Judged

_VERDICTS = marked(
    "the verdicts of 'svbrd classify'",
    rb"\A\W?recording\W+vehicle\W+t_start\W+t_end\W+p_.*\Wverdict\W+evidence\W?\n",
)


def classify(
    data: Data,
    *,
    out: AnyPath | None = None,
    force: bool = False,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    per: Literal["window", "vehicle"] = "window",
    av_share: float | None = None,
    judge: Literal["scorecard", "llm", "cascade"] = "scorecard",
    model: str | None = None,
    base_url: str | None = None,
    concurrency: int = 4,
    announce: "Callable[[CallEstimate], None]" = lambda estimate: None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row a window or vehicle: recording, vehicle, t_start, t_end, p_av, verdict, evidence.

    `p_av` assumes equal odds of the classes, unless `av_share` gives the AVs' share of traffic. It
    is the scorecard's under every judge. `announce` is told what a model's verdicts will take
    before anything is sent, and `attrs["notes"]` has the warnings about them. `out` is a CSV file.
    `attrs["trust"]` has sentences on how far to trust the run. A scrap of track has no `p_av`.
    """
    if per not in ("window", "vehicle"):
        raise InputError(f"Verdicts come per window or per vehicle, not per '{per}'.")
    if judge not in ("scorecard", "llm", "cascade"):
        raise InputError(f"The judge is scorecard, llm or cascade, not '{judge}'.")
    if out is not None:
        if Path(out).suffix.lower() in (".parquet", ".xlsx"):
            raise InputError(f"Verdicts are written as CSV, so {out} would not open. Name it .csv.")
        check_output(out, _VERDICTS, force=force, inputs=data_files(data), db=db, library=library)
    found, prior = find_library(db, library), prior_odds(av_share)
    scorecard, notes = found.library, []
    simulated = [scorecard.simulated]

    def measurers() -> Iterator[Measurer]:
        with working(progress, "Classifying"):
            for tracks in load_batches(data, scorecard.smoothing):
                simulated.append(tracks.simulated)
                yield Measurer(cut(tracks, scorecard.window))

    if judge == "scorecard":
        # One batch is measured while the next is prepared.
        each = map_ahead(partial(apply, scorecard), measurers(), threads=1, ahead=1)
        whole = map(per_vehicle, each) if per == "vehicle" else each
        tables = [_table(verdicts.with_prior(prior)) for verdicts in whole]
    else:
        from svbrd.agent.llm.model_judge import ModelJudge, decide, warnings_of  # slow to import

        asker = ModelJudge.connect(judge, model, base_url, None, concurrency, announce, progress)
        batches = [
            asker.cases(scorecard, m, found.verifications, per=per, share=av_share)
            for m in measurers()
        ]
        settings = SessionInfo(judge=judge, model=model, per=per).stored()
        session = SessionRow(kind="judgement", settings=settings, source=source_record(data))
        parts = decide(replace(asker, store=Store(db, create=True)), batches, session)
        tables, notes = [_judged_table(part) for part in parts], warnings_of(parts)
    result = pd.concat(tables, ignore_index=True)
    places = Counter(result.pop("place")[result[scorecard.probability_name].notna()])
    trust = how_far_to_trust(found, places, per, av_share, by_model=judge != "scorecard")
    result.attrs.update(simulated=any(simulated), notes=notes, trust=trust)
    if out is not None:
        write_csv(result, Path(out))
    return result


def _table(verdicts: Verdicts) -> pd.DataFrame:
    table = verdicts.ids[["recording", "vehicle", "t_start", "t_end"]]
    table = table.astype({"recording": "str", "vehicle": "str"})
    table[verdicts.library.probability_name] = np.where(verdicts.scrap, np.nan, verdicts.p.round(6))
    table = table.assign(verdict=verdicts.names.astype("str"), evidence=evidence(verdicts).array)
    return table.assign(place=verdicts.place)


def _judged_table(judged: "Judged") -> pd.DataFrame:
    table = _table(judged.verdicts)
    names, lines = (np.array(table[name], dtype=object) for name in ("verdict", "evidence"))
    for case, (verdict, reasoning) in judged.answers.items():
        account = f"model said {verdict}" if verdict else "no verdict from the model"
        lines[case] = f"{account}: {reasoning} | scorecard said {names[case]}: {lines[case]}"
        names[case] = verdict or UNKNOWN
    return table.assign(verdict=names, evidence=lines).astype({"verdict": "str", "evidence": "str"})
