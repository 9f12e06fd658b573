"""What a person does on the scene page of the simulated street."""

from fractions import Fraction
from pathlib import Path

import av

from svbrd.trajectories.scene import read_scene
from tests.support.browser import click_ground, settle, spot
from tests.support.street import CAMERA

RECTANGLE = [(20, -2), (45, -2), (45, 6), (20, 6)]
POINTS = [(18, -4), (30, -9), (50, -3), (48, 12), (22, 10), (33, 2)]
SCENE = Path("scene.toml")


def save(tab):
    tab.keyboard.press("Control+s")
    settle(tab)
    assert tab.inner_text("#save") == "Saved", tab.locator("#failure, #notice").all_inner_texts()
    return read_scene(SCENE)


def calibrate_by_rectangle(tab):
    click_ground(tab, CAMERA, *RECTANGLE)
    tab.keyboard.type("25\n8\n")


def type_points(tab, mode, texts):
    tab.select_option("#mode", mode)
    for point, text in zip(POINTS, texts, strict=False):
        click_ground(tab, CAMERA, point)
        tab.keyboard.type(f"{text}\n")
    settle(tab)


def drag(tab, start, end):
    tab.mouse.move(*spot(tab, CAMERA, *start))
    tab.mouse.down()
    tab.mouse.move(*spot(tab, CAMERA, *end), steps=4)
    tab.mouse.up()


def draw_lane(tab, y, then="\nEB\n", x=(20, 40)):
    """A lane from `y` to 3 m left of it."""
    tab.click("#tool-lane")
    click_ground(tab, CAMERA, (x[0], y), (x[1], y), (x[1], y + 3), (x[0], y + 3))
    tab.keyboard.type(then)
    settle(tab)


def still_clip(name, picture, pixel_aspect=1):
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", 10, {"preset": "ultrafast", "crf": "15"})
        stream.height, stream.width = picture.shape[:2]
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        for _ in range(3):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture.copy(), "bgr24")))
        file.mux(stream.encode())
    return Path(name)


def typed_places(tab):
    return [field.input_value() for field in tab.locator(".row input").all()]


def in_degrees(x, y):
    """A degree of latitude is 110,852 m at 30 degrees north, and one of longitude 96,486 m."""
    return f"{30 + y / 110_852:.7f}, {-80 + x / 96_486:.7f}"
