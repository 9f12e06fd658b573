"""Write the simulated crossroads that `svbrd demo` learns from.

python -m benchmarks.demo_data
"""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import svbrd
from svbrd.files import replacing
from svbrd.trajectories.scene import Lane, Scene, write_scene
from tests.support.intersection import Layout, scene, simulate

FOLDER = Path(svbrd.__file__).parent / "demo"
LAYOUT = Layout(arm=125, green=18, yellow=3, flow=480)
VIEW = 70.0  # m that the camera sees along each arm
RECORDINGS, SECONDS = 12, 130
# SUMO's lanes, leaders and lights are kept. All else is derived on reading, as it is for a user.
COLUMNS = [
    "recording",
    "vehicle",
    "label",
    "t",
    "x",
    "y",
    "length",
    "lane",
    "leader",
    "signal",
    "source",
]


def recording(number: int) -> pd.DataFrame:
    rows = simulate(1000 + number, SECONDS, layout=LAYOUT)
    rows = rows[rows[["x", "y"]].abs().max(axis=1) < VIEW]
    rows = rows[rows.groupby("vehicle")["t"].transform("size") >= 50]
    seen = pd.MultiIndex.from_frame(rows[["vehicle", "t"]])
    rows["leader"] = rows["leader"].where(
        pd.MultiIndex.from_frame(rows[["leader", "t"]]).isin(seen)
    )
    return rows.assign(recording=f"sim-{number:02}")[COLUMNS].round(3)


def visible(roads: Scene) -> Scene:
    lanes = []
    for lane in roads.lanes:
        part = shapely.clip_by_rect(shapely.Polygon(lane.polygon), -VIEW, -VIEW, VIEW, VIEW)
        corners = np.round(part.exterior.coords[:-1], 2) + 0.0  # no negative zeros
        lanes.append(Lane(name=lane.name, approach=lane.approach, polygon=corners.tolist()))
    return Scene(lanes=lanes, stop_lines=roads.stop_lines)


def main() -> None:
    table = pd.concat([recording(number + 1) for number in range(RECORDINGS)], ignore_index=True)
    path = FOLDER / "intersection.parquet"
    with replacing(path) as scratch:
        table.to_parquet(scratch, compression="zstd", compression_level=19, use_dictionary=False)
    write_scene(visible(scene(LAYOUT)), FOLDER / "intersection.toml")
    passes = table.groupby(["recording", "vehicle"]).agg(
        label=("label", "first"), rows=("t", "size")
    )
    print(
        f"{len(passes)} simulated passes ({(passes['label'] == 'AV').mean():.0%} AV, median "
        f"{passes['rows'].median() / 10:.0f} s) in {path.stat().st_size / 1e6:.2f} MB"
    )


if __name__ == "__main__":
    main()
