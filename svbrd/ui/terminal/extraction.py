"""What `extract` prints."""

from collections import Counter
from pathlib import Path

from svbrd.api.extract import Extraction
from svbrd.ui.terminal.output import out, table

_LISTED, _LISTED_CLASSES = 30, 8


def extraction_json(result: Extraction) -> dict[str, object]:
    fit = result.calibration
    clips = [
        {"source": str(outcome.source), "status": outcome.status, "error": outcome.error}
        | (outcome.clip.model_dump(mode="json") if outcome.clip else {})
        for outcome in result.outcomes
    ]
    residuals = {"pixels": fit.residual_pixels.tolist(), "metres": fit.residual_metres.tolist()}
    return {"residuals": residuals, "clips": clips, "labels_aside": result.aside}


def show_extraction(result: Extraction, folder: Path) -> None:
    fit, residuals = result.calibration, "which always fit exactly (a fifth would show residuals)"
    if len(fit.pixels) > 4:
        worst = f"{fit.residual_pixels.max():.1f} px and {fit.residual_metres.max():.2f} m"
        residuals = f"residuals up to {worst}"
    height = "" if (eye := fit.camera_position) is None else f" The camera is {eye[2]:.1f} m high."
    out.print(f"Calibration: {len(fit.pixels)} points, {residuals}.{height}", soft_wrap=True)

    done = [(outcome.status, outcome.clip) for outcome in result.outcomes if outcome.clip]
    if search := next((c.search for _, c in done if c.search and c.search.classes), None):
        ignored = ", ".join(search.ignored[:_LISTED_CLASSES]) or "none"
        more = len(search.ignored) - _LISTED_CLASSES
        ignored += f" and {more} more (see --json)" if more > 0 else ""
        classes = f"Classes kept: {', '.join(search.classes)}. Ignored: {ignored}."
        out.print(f"{classes} --classes changes that.", soft_wrap=True)
    listing = table("Clip", "Result", ">Seconds", ">Searched", ">Vehicles", ">Set aside")
    for status, clip in done[:_LISTED]:
        searched = f"{clip.search.searched:,} of {clip.search.frames:,}" if clip.search else "-"
        numbers = f"{clip.seconds:,.0f}", searched, f"{clip.vehicles:,}"
        listing.add_row(clip.name, status, *numbers, f"{sum(clip.rejected.values()):,}")
    if len(done) > _LISTED:
        listing.add_row(f"and {len(done) - _LISTED:,} more")
    out.print(listing)

    lines = []
    if reasons := sum((Counter(clip.rejected) for _, clip in done), Counter[str]()):
        listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        lines.append(f"Set aside: {listed}.")
    if any(clip.vehicles and clip.position == "bottom edge" for _, clip in done):
        lines.append(
            "No vehicle's body fits these boxes and this calibration, so positions are those of "
            "the boxes' bottom edges: speeds are rougher and lengths unknown."
        )
    notes = [f"{clip.name}: {note}" for _, clip in done for note in clip.notes]
    if len(notes) > _LISTED:
        notes[_LISTED:] = [f"{len(notes) - _LISTED:,} more notes are in --json."]
    counts = Counter(status for status, _ in done)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    vehicles = sum(clip.vehicles for _, clip in done)
    for line in (*lines, *notes, f"Clips: {summary}. Vehicles: {vehicles:,}, in {folder}."):
        out.print(line, soft_wrap=True)
