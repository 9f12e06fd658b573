"""Data sets of all the traffic in a view, from files made up here in their publishers' layouts."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.source import Source, load
from svbrd.trajectories.writers import write_tracks
from tests.support.track_files import assert_same, labels_of, save, write


def moving(*users, rate=10, seconds=4):
    """Road users that keep their speed `v` along x. Each is a dict with at least id and x."""
    frame = np.arange(rate * seconds)
    tables = [pd.DataFrame({"frame": frame, "y": 3.0, "v": 20.0, **user}) for user in users]
    table = pd.concat(tables, ignore_index=True)
    return table.assign(time=table["frame"] / rate, x=table.eval(f"x + v * frame / {rate}"))


def medians(tracks, name):
    """By vehicle, leaving out those that have no value."""
    return tracks.rows.groupby("vehicle")[name].median().dropna().round(2).to_dict()


def tgsim(*users):
    names = {"x": "xloc_kf", "y": "yloc_kf", "v": "speed_kf", "kind": "type_most_common"}
    table = moving(*({"length_smoothed": 4.5, "lane_kf": -2} | user for user in users))
    return table.drop(columns="frame").rename(columns=names).assign(acceleration_kf=9.0)


@pytest.mark.parametrize(
    ("spelling", "site"),
    [
        (str, "tgsim_i90_94"),
        (lambda name: name.replace("_", "-").replace("av", "ACC"), "tgsim_i294"),
        (lambda name: {"run_index": "run", "id": "vehicle_id"}.get(name, name), "tgsim_i90_94"),
        (lambda name: name.removesuffix("_kf").removesuffix("_smoothed").upper(), "tgsim_i90_94"),
    ],
)
def test_tgsim_runs_on_one_clock_are_recordings(spelling, site):
    small, large = {"kind": "small-vehicle"}, {"kind": "large-vehicle", "length_smoothed": 16.5}
    table = tgsim(
        {"id": 1, "x": 0, "av": "yes", "run_index": 1, **small},
        {"id": 2, "x": 45, "av": "no", "run_index": 1, **small},
        {"id": 3, "x": 0, "av": "Yes", "run_index": 2, "v": 25, **small},
        {"id": 2, "x": 30, "av": "No", "run_index": 2, "v": 25, **large},
    )
    tracks = load(save(table.rename(columns=spelling), "a.csv"))
    assert labels_of(tracks) == {
        ("a_1", "1"): "AV",
        ("a_1", "2"): "HDV",
        ("a_2", "2"): "HDV",
        ("a_2", "3"): "AV",
    }
    assert medians(tracks, "gap") == {"1": 40.5, "3": 19.5}
    assert tracks.rows[["site", "y", "accel"]].drop_duplicates().values.tolist() == [[site, -3, 0]]


def test_tgsims_two_sites_in_washington_number_their_types_differently():
    def users(*kinds):
        return tgsim(*({"id": kind, "x": 30 * i, "kind": kind} for i, kind in enumerate(kinds)))

    i395 = load(save(users(4, 1, 2, 3), "a.csv"))
    assert list(labels_of(i395).values()) == ["HDV", "HDV", "HDV", "AV"]
    assert medians(i395, "gap") == dict.fromkeys("124", 25.5)
    worded = load(save(users("Automated vehicle", "Passenger car", "other"), "c.csv"))
    assert list(labels_of(worded).values()) == ["AV", "HDV", ""]
    street = users(4, 0, 1, 3, 2, 6).rename(columns={"speed_kf": "speed_kf_x"})
    street = load(save(street.assign(speed_kf_y=0, lane_kf=street["xloc_kf"] // 50), "b.csv"))
    assert labels_of(street) == {("b", "3"): "HDV", ("b", "4"): "AV", ("b", "6"): "HDV"}
    assert medians(street, "gap") == {"3": 55.5, "4": 85.5}
    assert (sum(street.dropped.values()), "lane_change" in street) == (120, False)


def highd(rate=25):
    """A car 20 m behind a 16 m truck, each way. x and y are the box's upper left corner."""
    table = moving(
        {"id": 1, "x": 24.5, "y": 21, "width": 16, "precedingId": 0, "laneId": 5},
        {"id": 2, "x": 0, "y": 21, "width": 4.5, "precedingId": 1, "laneId": 5},
        {"id": 3, "x": 300, "y": 9, "width": 16, "precedingId": 0, "laneId": 2, "v": -25},
        {"id": 4, "x": 336, "y": 9, "width": 4.5, "precedingId": 3, "laneId": 2, "v": -25},
        rate=rate,
    )
    table = table.drop(columns="time").rename(columns={"v": "xVelocity"})
    return table.assign(height=2, yVelocity=0, dhw=0, thw=0, ttc=0, precedingXVelocity=0)


@pytest.mark.parametrize("rate", [25, 30])
def test_highd_folder(rate):
    save(highd(rate), "data/01_tracks.csv")
    write("data/01_recordingMeta.csv", f"id,frameRate,locationId,speedLimit\n1,{rate},2,-1.00\n")
    write("data/01_tracksMeta.csv", "id,width,class\n1,16,Truck\n2,4.5,Car\n3,16,Truck\n4,4,Car\n")
    tracks = load("data")
    assert tracks.lengths.tolist() == [40] * 4
    assert medians(tracks, "speed") == {"1": 20, "2": 20, "3": 25, "4": 25}
    assert medians(tracks, "gap") == {"2": 20, "4": 20}
    assert medians(tracks, "headway") == {"2": 1, "4": 0.8}
    assert tracks.rows.loc[10, ["site", "x", "y"]].tolist() == ["highd_2", 52.5, -22]
    assert_same(load("data/01_tracks.csv"), tracks)


@pytest.mark.parametrize(
    ("tracks", "meta"),
    [("tracks.csv", "recordingMeta.csv"), ("01_tracks (1).csv", "01_recording_meta.parquet")],
)
def test_highd_renamed_and_converted(tracks, meta):
    save(highd(30), f"data/{tracks}")
    about = pd.DataFrame({"id": [1], "frame_rate": 30, "location_id": 2})
    (about.to_csv if meta.endswith("csv") else about.to_parquet)(f"data/{meta}")
    assert load("data").lengths.tolist() == [40] * 4


def test_highd_without_its_frame_rate_says_where_that_is():
    with pytest.raises(InputError, match=r"recordingMeta\.csv"):
        load(path := save(highd(), "01_tracks.csv"))
    assert medians(load(Source(path, columns="t=frame:25fps")), "gap") == {"2": 20, "4": 20}
    worded = highd().rename(columns=lambda name: re.sub("([A-Z])", r" \1", name).title())
    assert medians(load(Source(save(worded, "a.csv"), columns="t=frame:25fps")), "gap")["2"] == 20


@pytest.mark.parametrize("name", ["inD", "rounD", "exiD"])
def test_ind_and_its_kin(name):
    table = moving(
        {"id": 0, "x": 100, "length": 4, "v": -10},
        {"id": 1, "x": 85, "length": 0, "v": -5},
        {"id": 2, "x": 60, "length": 12, "v": -10},
        rate=25,
    )
    names = {"id": "trackId", "x": "xCenter", "y": "yCenter", "v": "xVelocity"}
    table = table.drop(columns="time").rename(columns=names)
    table = table.assign(recordingId=0, heading=180, yVelocity=0, lonVelocity=10, latVelocity=0)
    if name == "exiD":
        table = table.assign(leadId=-1, leadDHW=-1, laneletId="1;2", latLaneCenterOffset="0.1;0.2")
    folder = f"{name}-dataset-v1.0/data"
    save(table, f"{folder}/00_tracks.csv")
    write(f"{folder}/00_recordingMeta.csv", "recordingId,locationId,frameRate\n0,4,25\n")
    with pytest.raises(InputError, match=r"tracksMeta\.csv"):
        load(folder)
    write(f"{folder}/00_tracksMeta.csv", "trackId,class\n0,car\n1,bicycle\n2,truck_bus\n")
    tracks = load(folder)
    assert (medians(tracks, "speed"), medians(tracks, "gap")) == ({"0": 10, "2": 10}, {"0": 32})
    assert set(tracks.rows["site"]) == {f"{name.lower()}_4"}
    assert tracks.dropped == {"type bicycle, which is no vehicle": 100}


def test_interaction_folders_and_cases():
    table = moving({"id": 1, "x": 0, "length": 4}, {"id": 2, "x": 30, "length": 6})
    table = table.rename(columns={"id": "track_id", "frame": "frame_id", "v": "vx"})
    table = table.assign(timestamp_ms=table.pop("time") * 1000, agent_type="car", vy=0, psi_rad=0)
    people = table.assign(track_id="P1", agent_type="pedestrian/bicycle").iloc[:40]
    for place in ("DR_USA_Intersection_EP0", "DR_CHN_Merging_ZS"):
        save(table, f"all/{place}/vehicle_tracks_000.csv")
        save(people.drop(columns=["psi_rad", "length"]), f"all/{place}/pedestrian_tracks_000.csv")
        write(f"all/{place}/meta_data.csv", "id,frameRate_hz,speedLimit_kmh\n0,10,40\n")
    tracks = load("all")
    assert (len(labels_of(tracks)), tracks.rows["site"].nunique()) == (4, 2)
    assert (medians(tracks, "gap"), tracks.rows["t"].max()) == ({"1": 25}, 3.9)
    cases = pd.concat([table.assign(case_id=1.0), table.assign(case_id=2.0)])
    assert set(load(save(cases, "val.csv")).rows["recording"]) == {"val_1", "val_2"}


def test_argoverse_scenario():
    kinds = {"AV": "vehicle", "7": "pedestrian", "8": "unknown", "9": "bus"}
    table = moving(*({"id": k, "x": 15 * i, "object_type": kinds[k]} for i, k in enumerate(kinds)))
    names = {"id": "track_id", "frame": "timestep", "x": "position_x", "y": "position_y"}
    table = table.drop(columns="time").rename(columns={**names, "v": "velocity_x"})
    table.assign(velocity_y=0.0, heading=0.0, scenario_id="s", city="miami").to_parquet("a.parquet")
    tracks = load("a.parquet")
    assert labels_of(tracks) == {("s", "9"): "", ("s", "AV"): ""}
    assert (medians(tracks, "gap"), medians(tracks, "speed")["9"]) == ({"AV": 40.5}, 20)


def test_argoverse_sample(shared):
    tracks = load(shared / "data/formats/argoverse2")
    assert len(labels_of(tracks)) == 32
    assert len(tracks) + sum(tracks.dropped.values()) == 2434


def own(*users):
    return (
        moving(*users).drop(columns=["frame", "v"]).rename(columns={"id": "vehicle", "time": "t"})
    )


@pytest.mark.parametrize("heading", ["type", "Class", "agent type", "road_user_type"])
@pytest.mark.parametrize("kind", ["Pedestrian", "cyclist", "PERSON", "bike", "TYPE_CYCLIST"])
def test_in_any_table_people_are_neither_vehicles_nor_leaders(heading, kind):
    kinds = ["car", kind, "motorbike"]
    table = own(*({"id": i, "x": 20 * i, heading: kind} for i, kind in enumerate(kinds)))
    for data in (table, save(table, "a.csv")):
        tracks = load(data)
        assert (len(tracks), medians(tracks, "gap")) == (80, {"0": 35.5})


def test_what_counts_as_a_vehicle_goes_by_the_words_of_its_type():
    others = ["walker.pedestrian.0001", "ObjectType.CYCLIST", "bike/ped", "VRU", "Fußgänger"]
    vehicles = ["motor cycle", "people carrier", "construction_vehicle", "tricycle", "human"]
    users = [{"id": i, "x": 20 * i, "vClass": kind} for i, kind in enumerate(vehicles + others)]
    tracks = load(own(*users).assign(leader_type="bicycle", lane_type="bike"))
    assert tracks.segments["vclass"].tolist() == vehicles


def test_a_column_that_says_who_drives_drops_nobody(cli):
    table = own({"id": 1, "x": 0, "kind": "Person"}, {"id": 2, "x": 30, "kind": "robot"})
    assert load(table).segments["kind"].tolist() == ["Person", "robot"]
    unclear = save(table.replace("robot", "computer"), "a.csv")
    assert "--column type=" in cli("discover", unclear, "--label", "kind", status=1).err


def test_a_gap_that_was_measured_to_a_cyclist_is_missing():
    table = own(
        {"id": 1, "x": 0, "Art": "car", "leader": 2, "gap": 9},
        {"id": 2, "x": 12, "Art": "bicycle", "leader": 3, "gap": 20},
        {"id": 3, "x": 35, "Art": "car", "leader": 4, "gap": 30},
    )
    assert medians(load(Source(save(table, "a.csv"), columns="type=Art")), "gap") == {"3": 30}
    with pytest.raises(InputError, match="no vehicles, such as pedestrians"):
        load(table.assign(type="person"))
    assert len(load(Source(save(table.assign(type="person"), "b.csv"), columns="type="))) == 120


def test_runs_that_share_a_clock_are_refused_with_the_column_to_pass():
    users = [{"id": i, "x": i // 2 * 30, "v": 20 + i % 2, "Lauf": i % 2} for i in range(8)]
    table = own(*users).assign(colour=lambda rows: rows["vehicle"] // 2)
    with pytest.raises(InputError, match=r"share one clock.*--column recording=lauf"):
        load(path := save(table, "a.csv"))
    gaps = medians(load(Source(path, columns="recording=lauf")), "gap")
    assert gaps == dict.fromkeys("012345", 25.5)
    with pytest.raises(InputError, match="a 'recording' column"):
        load(table.drop(columns="Lauf"))
    assert len(load(Source(path, columns="recording="))) == 320


def test_close_neighbours_and_a_trackers_double_are_one_run():
    users = [{"id": i, "x": i // 2 * 6.0, "y": i % 2 * 2.5, "day": i % 2} for i in range(60)]
    assert len(load(own(*users))) == 2400
    assert len(load(own(*users, {**users[0], "id": 60}))) == 2440
    users = [{"id": i, "x": i % 197 * 6.0, "width": i // 197, "score": i % 50} for i in range(200)]
    assert len(load(own(*users))) == 8000


@pytest.mark.parametrize("samples", [100, 20_000])
def test_one_row_per_vehicle_is_named(samples):
    header = "track_id; type; traveled_d; avg_speed; lat; lon; speed; lon_acc; lat_acc; time\n"
    instant = "37.977; 23.737; 36.0; 0.0; 0.0; 0.04; "
    rows = "".join(f"{i}; Car; 48.8; 36.0; {instant * (samples + i)}\n" for i in range(5))
    with pytest.raises(InputError, match=r"one row per vehicle.*pNEUMA"):
        load(write("a.csv", header + rows))


def test_other_tables_with_a_row_per_vehicle_are_named_and_do_not_stop_a_folder(caplog):
    packed = pd.DataFrame({"vehicle": [1, 2], "t": [[0, 1]] * 2, "speed": [[8, 9]] * 2})
    packed.to_parquet("a.parquet")
    for path in ("a.parquet", save(packed, "a.csv")):
        with pytest.raises(InputError, match="one row per vehicle"):
            load(path)
    save(own({"id": 1, "x": 0}), "data/a.csv")
    write("data/vehicles.csv", "id,mean_speed,length\n1,20,4.5\n2,21,4.1\n")
    assert len(load("data")) == 40
    assert "vehicles.csv: It has one row per vehicle" in caplog.text


def test_a_no_break_space_does_not_split_an_id():
    table = own({"id": "car 1", "x": 0}, {"id": "car 2", "x": 30})
    table.loc[::3, "vehicle"] = table["vehicle"].str.replace(" ", "\u00a0")
    table.loc[::7, "vehicle"] += "\u00a0"
    assert load(save(table, "a.csv")).lengths.tolist() == [40, 40]
    aligned = table.assign(vehicle=table["vehicle"].str.replace(" ", "\u00a0"))
    assert load(write("a.txt", aligned.to_string(index=False))).lengths.tolist() == [40, 40]


def sumo_run(path):
    """A car 25 m behind a 16 m truck, with a cyclist and a person beyond. x is the front."""
    users = {"car": ("AV", 59), "truck": ("human", 100), "b": ("fiets", 150), "p": ("jo", 170)}
    table = moving(*({"id": k, "type": kind, "x": x} for k, (kind, x) in users.items()))
    table = table.rename(columns={"v": "speed"}).drop(columns="frame").sort_values("time")
    table = table.assign(lane=np.where(table["id"] == "p", None, "e_0"))
    table = table.assign(edge=np.where(table["id"] == "p", "e", None))
    if not path.endswith(".xml"):
        table = table.add_prefix("vehicle_").rename(columns={"vehicle_time": "timestep_time"})
        return save(table, path, sep=";") if path.endswith(".csv") else table.to_parquet(path)
    steps = ""
    for time, rows in table.groupby("time"):
        steps += f'<timestep time="{time}">'
        for _, row in rows.iterrows():
            pairs = " ".join(f'{name}="{value}"' for name, value in row.dropna().items())
            steps += f"<{'person' if row['id'] == 'p' else 'vehicle'} {pairs}/>"
        steps += "</timestep>"
    return write(path, f"<fcd-export>{steps}</fcd-export>")


@pytest.mark.parametrize("name", ["fcd.xml", "fcd.csv", "fcd.parquet"])
def test_sumo_gaps_need_the_leaders_length(name, caplog):
    sumo_run(name)
    tracks = load(name)
    assert [vehicle for _, vehicle in labels_of(tracks)] == ["b", "car", "truck"]
    assert "gap" not in tracks
    assert "Put the route file beside it" in caplog.text
    types = '<vType id="AV"/><vType id="human" length="16"/><vType id="fiets" vClass="bicycle"/>'
    write("a.rou.xml", f"<routes>{types}</routes>")
    tracks = load(name)
    assert labels_of(tracks) == {("fcd", "car"): "AV", ("fcd", "truck"): "HDV"}
    assert medians(tracks, "gap") == {"car": 25}
    write_tracks(tracks, Path("again.csv"))
    assert_same(load("again.csv"), tracks)
