from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.errors import InputError
from svbrd.trajectories.scene import Lane, Scene, StopLine, parse_scene, read_scene, write_scene

CLEAN = """\
[camera]
image_size = [1920, 1080]

[calibration]
points = [
  { pixel = [0, 900], world = [844098.58, 5673186.1] },
  { pixel = [900, 900], world = [10, 0] },
  { pixel = [900, 0], world = [10, 10] },
  { pixel = [0, 0], world = [0, 10] },
]

[[lanes]]
name = "EB-1"
approach = "EB"
polygon = [[0, 0], [60, 0], [60, 3.5], [0, 3.5]]

[[lanes]]
name = "EB-2"
polygon = [[0, 3.5], [60, 3.5], [60, 7], [0, 7], [0, 3.5]]

[[stop_lines]]
approach = "EB"
line = [[60, 0], [60, 7]]
"""


def read(text, encoding="utf-8"):
    Path("scene.toml").write_bytes(text.encode(encoding))
    return read_scene(Path("scene.toml"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("lanes", "Lanes").replace("pixel", "PIXEL").replace("stop_l", "Stop-L"),
        CLEAN.replace('"EB-1"', '" EB-1 "').replace('"EB"\nline', '"EB "\n  line'),
        CLEAN.replace('"EB-2"', '"EB-2"\napproach = " "'),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "[60, 0], [60, 3.5]",
            "[60, 3.5], [60, 0]",
            r"lane 1 \('EB-1'\), polygon: its edges cross",
        ),
        (", [60, 3.5], [0, 3.5]]", "]", "lane 1 .* three corners"),
        ("[60, 3.5], [0, 3.5]]", "[30, 0]]", "lane 1 .* less than 1 m2"),
        ("[60, 0], [60, 3.5]", "[60, 0, 1], [60, 3.5]", "lane 1 .*, corner 2: expected two"),
        ("[60, 0], [60, 3.5]", "[60, nan], [60, 3.5]", "corner 2, value 2"),
        ("[60, 0], [60, 3.5]", "[600000, 0], [60, 3.5]", "stray corner"),
        ("EB-2", "EB-1", "2 lanes are named 'EB-1'"),
        ('"EB"\nline', '"eb"\nline', "stop line 1 is for approach 'eb'.*Did you mean EB"),
        ("[[60, 0], [60, 7]]", "[[60, 0], [60, 0]]", "stop line 1: its ends"),
        ("  { pixel = [0, 0], world = [0, 10] },\n", "", "calibration: at least four .* are 3"),
        (", world = [10, 0]", "", "calibration, point 2, world: it is missing"),
        ("polygon = [[0, 0]", "poligon = [[0, 0]", "lane 1 .*'poligon'. Did you mean polygon"),
        ("[[stop_lines]]", "[[stoplines]]", "Did you mean stop_lines"),
        ("[[stop_lines]]", "[stop_lines]", "stop_lines: expected a list"),
        ('name = "EB-1"', 'name = "EB-1"\nName = "x"', "'name' is given twice"),
        ("1920", "0", "camera, image_size, value 1"),
        ('"EB-1"', "EB-1", "line 13"),
        (CLEAN, "", "is empty"),
        pytest.param(CLEAN, "a = " + "[" * 5000, "nested too deeply", id="deep array"),
        pytest.param(CLEAN, "a." * 200_000 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param(CLEAN, "#" * 1_000_001, "larger than 1 MB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_place(old, new, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(CLEAN.replace(old, new))
    assert "scene.toml" in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_name_reads_the_same_in_any_usual_encoding(encoding):
    assert read(CLEAN.replace("EB-1", "Straße"), encoding).lanes[0].name == "Straße"


def test_a_file_that_is_absent_or_not_text_says_so():
    with pytest.raises(InputError, match="There is no scene file"):
        read_scene(Path("absent.toml"))
    with pytest.raises(InputError, match="Save the scene file as UTF-8"):
        read("\x81\x8d\x90", "latin-1")


def test_a_whole_scene_and_an_empty_one_round_trip():
    for scene in (read(CLEAN), Scene()):
        write_scene(scene, Path("out/again.toml"))
        assert read_scene(Path("out/again.toml")) == scene


@given(st.text(max_size=30), st.floats(-1e7, 1e7))
def test_any_name_and_number_round_trip(tmp_path_factory, text, x):
    name = f'"\\\x7f\n{text}\U0001f697'
    lane = Lane(name=name, approach=name, polygon=[(x, 0), (x + 50, 0), (x, 4)])
    scene = Scene(lanes=[lane], stop_lines=[StopLine(approach=name, line=[(x, 0), (x, 4)])])
    path = tmp_path_factory.mktemp("scene") / "scene.toml"
    write_scene(scene, path)
    assert read_scene(path) == scene


KEYS = st.sampled_from(["lanes", "Lanes", "stop_lines", "camera", "name", "polygon", "line", "x"])


@given(
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    )
)
def test_any_content_gives_a_scene_or_an_input_error(content):
    for wrapped in (content, {"lanes": [content]}, {"lanes": [{"name": 1, "polygon": content}]}):
        with suppress(InputError):
            assert isinstance(parse_scene(wrapped), Scene)
