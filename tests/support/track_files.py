"""Small made-up trajectories, whose right answers can be worked out on paper."""

from pathlib import Path

import numpy as np
import pandas as pd


def following(seconds=6.0, rate=10, recording="run"):
    """An AV that speeds up at 0.5 m/s2 and an HDV at a steady 12 m/s, each behind a leader."""
    t = np.arange(round(seconds * rate)) / rate
    av = {"vehicle": "007", "label": "AV", "speed": 10 + 0.5 * t, "gap": 1200.5 + t}
    hdv = {"vehicle": "7", "label": "HDV", "speed": 12.0, "gap": 20.25}
    frames = [pd.DataFrame({"recording": recording, "t": t + 1000, **one}) for one in (av, hdv)]
    return pd.concat(frames, ignore_index=True).round(4)


def save(frame, path, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, **options)
    return path


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_same(got, expected, exact=True):
    tolerance = {"check_exact": True} if exact else {"atol": 1e-4}
    pd.testing.assert_frame_equal(got.rows, expected.rows, **tolerance)
    np.testing.assert_array_equal(got.bounds, expected.bounds)


def labels_of(tracks):
    rows = tracks.segments.astype(object).fillna("")
    return {(r.recording, r.vehicle): r.label for r in rows.itertuples()}


def openacc(mode="1", drivers=None, rows=30):
    """A platoon of three in OpenACC's layout, in which the declared fourth car is absent."""
    t = np.arange(rows) / 10
    columns = {"Time": t + 50}
    for k in (1, 2, 3):
        columns |= {f"Speed{k}": 20.0 - k, f"E{k}": (20 - k) * t - 30 * k, f"N{k}": 0.0}
    columns |= {"IVS1": 25 + t, "IVS2": 26 + t, **(drivers or {})}
    about = f"Date,4,7,2019,,\nVehicle_order,A,B,C,D,\nNumber_of_vehicles,4,,,,\nACC,{mode},,,,\n"
    return about + "Distance_setting,min\n" + pd.DataFrame(columns).to_csv(index=False)


def stated(frame):
    """`frame` with SI units in its headers."""
    return frame.rename(columns={"t": "t (s)", "speed": "speed (m/s)", "gap": "gap (m)"})
