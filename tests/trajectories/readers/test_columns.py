"""Other people's tables: roles, units, and stopping where they are not plain."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.source import Source, load
from tests.support.track_files import save

T = np.arange(100) / 10


def read(table, *columns):
    return load(Source([save(pd.DataFrame(table), "a.csv")], columns=columns)).rows


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ({"Car": 1, "Clock": T * 1000, "Vel": 72}, ["vehicle=Car", "t=clock:ms", "speed=Vel:km/h"]),
        ({"id": 1, "frame": T * 25, "x": T * 20, "y": 3}, ["t=frame:25fps"]),
        ({"id": 1, "frame": T * 25, "xVelocity": -20}, ["t=frame:25fps", "vx=xVelocity:m/s"]),
        ({"Time": T, "px": T * 200}, ["x=px:0.1m"]),
        ({"Vehicle ID": 1, "Time (s)": T, "Speed (mph)": 20 / 0.44704}, []),
        ({"track_id": 1, "timestamp_ms": T * 1000, "x_ft": T * 20 / 0.3048, "y_ft": 0}, []),
        ({"vehicle": 1, "t": T, "speed": 5, "speed_kf": 20}, ["speed=speed_kf:m/s"]),
        ({"vehicle": 1, "t": T, "speed": 20, "label": "truck"}, ["label="]),
    ],
)
def test_all_come_to_twenty_metres_a_second(table, columns):
    rows = read(table, *columns)
    assert len(rows) == 100
    np.testing.assert_allclose(rows["speed"], 20, atol=1e-4)


@pytest.mark.parametrize(
    ("lat", "lon", "speed", "heading"),
    [  # a degree of latitude at 45 degrees is 111,132 m, and one of longitude 78,847 m
        (45 + T * 1e-4, 10 + 0 * T, 11.1132, 90),
        (45 + 0 * T, (T * 1e-4 + 359.9995) % 360 - 180, 7.8847, 0),
    ],
)
def test_latitude_and_longitude(lat, lon, speed, heading):
    degrees = read({"vehicle": 1, "t": T, "Latitude": lat, "Longitude": lon})
    table = {"vehicle": 1, "t": T, "a": np.radians(lat), "b": np.radians(lon)}
    for rows in (degrees, read(table, "lat=a:rad", "lon=b:rad")):
        np.testing.assert_allclose(rows["speed"], speed, rtol=1e-4)
        np.testing.assert_allclose(rows["heading"], heading, atol=0.01)


def test_a_foreign_table_stops_and_the_options_it_prints_work():
    table = {"Vehicle_ID": 1, "Time": T, "X": T * 60, "Y": 0.0}
    with pytest.raises(InputError, match="what units 'X', 'Y' are in") as stop:
        read(table)
    options = shlex.split(re.search("Pass (.*), changing", str(stop.value))[1])[1::2]
    rows = read(table, *(option.replace(":m", ":ft") for option in options))
    np.testing.assert_allclose(rows["speed"], 60 * 0.3048)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ({"Vel": 20}, [], "--column speed=NAME:km/h"),
        ({"Vel": 20}, ["speed=Vel"], "--column speed=Vel:m/s"),
        ({"Vel": 20}, ["speed=Val:m/s"], "Did you mean Vel"),
        ({"Vel": 20}, ["sped=Vel"], "Did you mean speed"),
        ({"Vel": 20}, ["speed=Vel:ft"], "not a unit of speed"),
        ({"Vel": 20}, ["Vel"], "ROLE=NAME"),
        ({"speed (furlongs)": 20}, [], "not a unit of speed"),
        ({"speed_mph": 20, "gap": 50}, [], "what units 'gap' is in"),
        ({"speed": 110}, [], "too high for m/s"),
        ({"speed": -20}, [], "negative"),
        ({"speed": 36, "x": T * 10}, [], "3.6 times"),
        ({"speed": 10, "x": T * 10 / 0.3048}, [], "0.305 times"),
        ({"speed": 30, "length": 15}, [], "looks like feet"),
        ({"x": T * 300}, [], "speeds of 300"),
        ({"x": 10 + T * 1e-4, "y": 45}, [], "degrees"),
        ({"lat": 0.8 + T * 1e-6, "lon": 0.15}, [], "lat=lat:rad"),
        ({"speed": 10, "t": T * 1000}, [], "t=t:ms"),
        ({"speed": 10, "signal": 3}, [], "--column signal="),
    ],
)
def test_it_stops_and_says_what_to_pass(table, columns, message):
    with pytest.raises(InputError, match=message):
        read({"vehicle": 1, "t": T, **table}, *columns)
