"""Simulated drivers for the instrument tests."""

import numpy as np
import pandas as pd
import pytest

from tests.support.followers import followers
from tests.support.instruments import ALL, white


@pytest.fixture(scope="module")
def drives():
    """Smooth AVs and restless people, all with a little noise."""
    clean = followers(recordings=24, vehicles=4, seconds=65).drop(columns="site")
    return white(0.03, *ALL)(clean, np.random.default_rng(0))


@pytest.fixture(scope="module")
def twins(drives):
    """Each person twice, once called AV: any difference is then the instrument's."""
    people = drives[drives["label"] == "HDV"]
    copies = people.assign(label="AV", vehicle=people["vehicle"] + 10)
    return pd.concat([people, copies], ignore_index=True)
