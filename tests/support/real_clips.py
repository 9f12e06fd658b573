"""The real test clips, which are not in the repository."""

from pathlib import Path


def scene_of(video):
    """The scene beside a test clip, or our estimate for a clip that has none."""
    given = video.with_suffix(".toml")
    return given if given.exists() else Path(__file__).parent / "scenes" / given.name
