"""Simulated mixed traffic at a signalised crossroads, with SUMO's truth beside every sample.

SUMO moves a vehicle's front along polylines and shifts it sideways in steps, which no car does.
So each path is smoothed, and speed and acceleration are those of the smoothed path: positions
and truth agree, down to the jerk.
"""

import subprocess
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d
from sumo import SUMO_HOME

from svbrd.trajectories.scene import Lane, Scene, StopLine
from tests.support.drivers import vehicle_type

WARM_UP = 40.0  # s simulated before t = 0, so that the roads are not empty
_SMOOTH = 0.3  # s, standard deviation of the kernel that rounds SUMO's corners
_APPROACHES = ("WB", "SB", "EB", "NB")  # named for where the traffic of each arm is bound


@dataclass(frozen=True)
class Layout:
    """Four arms, anticlockwise from the east. Opposite arms share a green."""

    angles: tuple[float, ...] = (0, 90, 180, 270)  # degrees
    lanes: int = 3  # inbound; the innermost is for turning across oncoming traffic
    exits: int = 3  # outbound lanes; with fewer than inbound, through traffic jogs sideways
    lane_width: float = 3.5  # m
    arm: float = 170.0  # m
    bend: float = 0.0  # m by which the far end of each arm curves aside
    limit: float = 13.9  # m/s
    green: float = 27.0  # s
    yellow: float = 4.0  # s
    all_red: float = 2.0  # s
    flow: float = 620.0  # vehicles an hour on each arm
    left_hand: bool = False

    @property
    def cycle(self) -> float:
        return 2 * (self.green + self.yellow + self.all_red)


CROSSROADS = Layout()


def scene(layout: Layout = CROSSROADS) -> Scene:
    """Every lane outside the junction, and a stop line for each approach."""
    lanes, ends = [], {}
    for name, line in _lane_shapes(layout).items():
        outline = line.buffer(layout.lane_width / 2, cap_style="flat", join_style="mitre")
        corners = np.round(outline.simplify(0.02).exterior.coords[:-1], 2)
        approach = name[:2] if name[:2] in _APPROACHES else None
        lanes.append(
            Lane(name=_lane_name(name, layout), approach=approach, polygon=corners.tolist())
        )
        if approach:
            ends.setdefault(approach, []).append(line.coords[-1])
    stop_lines = []
    for approach, points in ends.items():
        a, b = np.array(points[0]), np.array(points[-1])
        margin = (b - a) / np.linalg.norm(b - a) * layout.lane_width / 2
        line = np.round([a - margin, b + margin], 2).tolist()
        stop_lines.append(StopLine(approach=approach, line=line))
    return Scene(lanes=lanes, stop_lines=stop_lines)


def simulate(
    seed: int, seconds: float, step: float = 0.1, layout: Layout = CROSSROADS
) -> pd.DataFrame:
    """A row per vehicle and step. `x` and `y` are its centre; the junction is at the origin.

    `heading` is the body's. `approach` is the arm that the vehicle came in on, `signal` that
    arm's light, and `stop_line_distance` is measured from the centre, along the path.
    """
    rng = np.random.default_rng(seed)
    start = WARM_UP + np.floor(rng.uniform(0, layout.cycle))
    routes, fleet = _demand(rng, layout, start - WARM_UP, start + seconds + 2)
    files = {"net.xml": _network(layout), "routes.xml": routes, "lights.xml": _lights(layout)}
    fcd = _run(
        "sumo",
        files,
        f"-n net.xml -r routes.xml -a lights.xml --seed {seed} --step-length {step} "
        f"--begin {start - WARM_UP} --end {start + seconds + 2} --step-method.ballistic "
        "--lateral-resolution 0.7 --time-to-teleport -1 --collision.action none --precision 8 "
        "--fcd-output out.csv --fcd-output.max-leader-distance 100 --fcd-output.skip-empty "
        "--fcd-output.attributes x,y,angle,speed,lane,posLat,leaderID,leaderGap,leaderSpeed",
        lambda folder: pd.read_csv(folder / "out.csv", sep=";", dtype={"vehicle_leaderID": "str"}),
    )
    fcd.columns = [name.split("_")[-1] for name in fcd.columns]
    passes = [
        _one_pass(rows, fleet[vehicle], layout, step)
        for vehicle, rows in fcd.groupby("id")
        if len(rows) * step > 4
    ]
    table = pd.concat(passes, ignore_index=True)
    # SUMO also calls a vehicle that crosses one's path in the junction a leader.
    ahead = table.set_index(["vehicle", "t"]).reindex(
        pd.MultiIndex.from_frame(table[["leader", "t"]])
    )
    exiting = ahead["lane"].str.startswith("Exit", na=False).to_numpy()
    in_line = exiting | (ahead["approach"].to_numpy() == table["approach"].to_numpy())
    table.loc[~in_line | (table["gap"] <= 0), ["leader", "gap", "leader_speed"]] = np.nan
    table["signal"] = _light(layout, table["approach"].isin(("SB", "NB")), table["t"])
    table["t"] = (table["t"] - start).round(6)
    table = table[(table["t"] >= 0) & (table["t"] < seconds)].reset_index(drop=True)
    table.insert(0, "recording", f"run-{seed}")
    return table.assign(source="simulated")


def _one_pass(fcd, vehicle, layout, step):
    def smooth(values, order=0):
        # An odd reflection continues the motion, so the ends are not dragged inwards.
        pad = int(6 * _SMOOTH / step) + 2
        values = np.pad(values, pad, "reflect", reflect_type="odd")
        values = gaussian_filter1d(values, _SMOOTH / step, truncate=6)
        for _ in range(order):
            values = np.gradient(values, step)
        return values[pad:-pad]

    heading = np.unwrap(np.radians(90 - fcd["angle"].to_numpy()))
    x = fcd["x"].to_numpy() - vehicle["length"] / 2 * np.cos(heading)
    y = fcd["y"].to_numpy() - vehicle["length"] / 2 * np.sin(heading)
    speed = np.hypot(smooth(x, 1), smooth(y, 1))
    lane = fcd["lane"].to_numpy(str)
    inside = np.char.startswith(lane, ":")
    inbound = np.char.startswith(lane, vehicle["approach"])

    # Lanes are numbered from the kerb, and posLat is measured from the lane's centre.
    index = np.array([int(name[-1]) for name in lane])
    edge = np.array([name[:-2] for name in lane])
    shift = np.diff(index, prepend=index[0]) * np.append(False, edge[1:] == edge[:-1]) * ~inside
    sideways = smooth(fcd["posLat"].to_numpy() + np.cumsum(shift) * layout.lane_width, 1)
    changing = np.zeros(len(fcd))
    for row in np.flatnonzero(shift):
        moving = sideways * shift[row] > 0.15
        run = np.cumsum(~moving)
        changing[moving & (run == run[row])] = changing[row] = 1
    crossings = np.flatnonzero(shift)
    changing[(crossings[:-1] + crossings[1:]) // 2] = 0  # across two lanes is two changes

    travelled = np.cumsum(speed) * step
    last = np.flatnonzero(inbound)[-1]
    middle = _lane_shapes(layout)[lane[last]]
    ahead = middle.length - middle.project(shapely.Point(smooth(x)[last], smooth(y)[last]))
    led = fcd["leaderID"].notna().to_numpy()
    return pd.DataFrame(
        {
            "vehicle": str(fcd["id"].iloc[0]),
            "t": fcd["time"].to_numpy(),
            "x": smooth(x),
            "y": smooth(y),
            "speed": speed,
            "accel": np.gradient(speed, step),
            "heading": (np.degrees(smooth(heading)) + 180) % 360 - 180,
            **{name: vehicle[name] for name in ("length", "width", "height", "label")},
            "lane": [None if name[0] == ":" else _lane_name(name, layout) for name in lane],
            "approach": vehicle["approach"],
            "lane_change": changing,
            "turn": (inside & vehicle["turns"]).astype(float),
            "leader": fcd["leaderID"].to_numpy(),
            "gap": np.where(led, fcd["leaderGap"], np.nan),
            "leader_speed": np.where(led, fcd["leaderSpeed"], np.nan),
            "stop_line_distance": travelled[last] + ahead - travelled,
        }
    )


def _lane_name(sumo_id, layout):
    edge, index = sumo_id.split("_")
    number = int(index) + 1
    if edge not in _APPROACHES:
        return f"Exit-{edge[3:]}-{number}"
    if number == layout.lanes:
        return f"{edge}-{'Right' if layout.left_hand else 'Left'}"
    return f"{edge}-Through-{number}"


def _exit(arm):
    return f"out{_APPROACHES[(arm + 2) % 4]}"


def _movements(layout, arm):
    """The arms reached by the kerbside turn, by going straight, and by the turn across traffic."""
    side = -1 if layout.left_hand else 1
    return (arm + side) % 4, (arm + 2) % 4, (arm - side) % 4


@cache
def _network(layout):
    nodes = ['<node id="C" x="0" y="0" type="traffic_light_right_on_red" radius="9"/>']
    edges, links = [], []
    for arm, (name, angle) in enumerate(zip(_APPROACHES, layout.angles, strict=True)):
        share = np.linspace(0, 1, 40 if layout.bend else 2)
        points = (layout.arm * share + 1j * layout.bend * share**2) * np.exp(1j * np.radians(angle))
        shape = [f"{p.real:.4f},{p.imag:.4f}" for p in points]
        nodes.append(f'<node id="{arm}" x="{points[-1].real:.4f}" y="{points[-1].imag:.4f}"/>')
        for edge, source, target, count, path in (
            (name, arm, "C", layout.lanes, shape[::-1]),
            (_exit(arm), "C", arm, layout.exits, shape),
        ):
            edges.append(
                f'<edge id="{edge}" from="{source}" to="{target}" numLanes="{count}" '
                f'speed="{layout.limit}" width="{layout.lane_width}" shape="{" ".join(path)}"/>'
            )
        kerbside, straight, across = _movements(layout, arm)
        inner = layout.lanes - 1
        through = [(straight, lane, lane) for lane in range(inner)]
        for target, start, end in [(kerbside, 0, 0), *through, (across, inner, layout.exits - 1)]:
            links.append(
                f'<connection from="{name}" to="{_exit(target)}" '
                f'fromLane="{start}" toLane="{end}"/>'
            )
    parts = {"nodes": nodes, "edges": edges, "connections": links}
    return _run(
        "netconvert",
        {f"{tag}.xml": f"<{tag}>{''.join(items)}</{tag}>" for tag, items in parts.items()},
        "-n nodes.xml -e edges.xml -x connections.xml -o net.xml --no-turnarounds --precision 6 "
        "--offset.disable-normalization --junctions.internal-link-detail 24 "
        f"--junctions.limit-turn-speed 3 --lefthand {str(layout.left_hand).lower()}",
        lambda folder: (folder / "net.xml").read_text(),
    )


@cache
def _lane_shapes(layout):
    return {
        lane.get("id"): shapely.LineString(
            [tuple(map(float, point.split(","))) for point in lane.get("shape").split()]
        )
        for lane in ET.fromstring(_network(layout)).iter("lane")
        if not lane.get("id").startswith(":")
    }


def _lights(layout):
    """Two phases. Turns across traffic are permissive, and the kerbside turn may go on red."""
    links = [c for c in ET.fromstring(_network(layout)).iter("connection") if c.get("tl")]
    links.sort(key=lambda link: int(link.get("linkIndex")))
    phases = []
    for served in (0, 1):
        for colour, seconds in (("G", layout.green), ("y", layout.yellow), ("r", layout.all_red)):
            state = ""
            for link in links:
                arm = _APPROACHES.index(link.get("from"))
                kerbside, _, across = map(_exit, _movements(layout, arm))
                if arm % 2 != served or colour == "r":
                    state += "s" if link.get("to") == kerbside else "r"
                else:
                    state += colour.lower() if link.get("to") == across else colour
            phases.append(f'<phase duration="{seconds}" state="{state}"/>')
    logic = (
        f'<tlLogic id="C" type="static" programID="fixed" offset="0">{"".join(phases)}</tlLogic>'
    )
    return f"<additional>{logic}</additional>"


def _light(layout, second_phase, t):
    into = (t + 1e-6 - second_phase * layout.cycle / 2) % layout.cycle
    return np.select(
        [into < layout.green, into < layout.green + layout.yellow], ["green", "yellow"], "red"
    )


def _demand(rng, layout, begin, end):
    """The routes file, and what is known of each vehicle."""
    count = rng.poisson(4 * layout.flow * (end - begin) / 3600)
    lines, fleet = [], {}
    for number, depart in enumerate(np.sort(rng.uniform(begin, end, count)), start=1):
        arm, movement = int(rng.integers(4)), rng.choice(3, p=(0.18, 0.68, 0.14))
        label, attributes = vehicle_type(rng)
        fleet[number] = {"label": label, "approach": _APPROACHES[arm], "turns": movement != 1}
        fleet[number] |= attributes
        listed = " ".join(f'{name}="{value}"' for name, value in attributes.items())
        route = f"{_APPROACHES[arm]} {_exit(_movements(layout, arm)[movement])}"
        lines.append(
            f'<vType id="t{number}" {listed}/>'
            f'<vehicle id="{number}" type="t{number}" depart="{depart:.1f}" departSpeed="max" '
            f'departLane="{rng.integers(layout.lanes - 1)}"><route edges="{route}"/></vehicle>'
        )
    return f"<routes>{''.join(lines)}</routes>", fleet


def _run(program, files, options, read):
    with TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text)
        command = [Path(SUMO_HOME, "bin", program), "--xml-validation", "never", *options.split()]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr[-2000:]}")
        return read(folder)
