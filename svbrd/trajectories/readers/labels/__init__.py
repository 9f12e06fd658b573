"""Labels: their spellings here, and in the modules the tables of them beside trajectories."""

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.signals import AV, HDV

LABELS_FILE = "labels.csv"
_AV = "av acc cav cacc ads autonomous automated self_driving driverless"
_HDV = "hdv hv human manual human_driven human_driver"
_SPELLINGS: dict[str, str | None] = {
    **dict.fromkeys(_AV.split(), AV),
    **dict.fromkeys(_HDV.split(), HDV),
    **dict.fromkeys(map(clean_name, cells.MISSING)),
    **dict.fromkeys(["unknown", "unsure", "unlabelled", "unlabeled"]),
}
_ANSWERS = dict.fromkeys(["1", "true", "yes", "y"], AV)
_ANSWERS |= dict.fromkeys(["0", "false", "no", "n"], HDV)


def known_label(text: str) -> str | None:
    """AV or HDV if the text is a way to say so."""
    return _SPELLINGS.get(clean_name(text).removesuffix("_vehicle"))


def label_of(text: str, column: str = "label") -> str | None:
    """AV, HDV, or None for no label. Yes and no count under a heading such as `is_av`."""
    word = clean_name(text).removesuffix("_vehicle")
    if word in _ANSWERS and known_label(column.removeprefix("is_")) == AV:
        return _ANSWERS[word]
    if word not in _SPELLINGS:
        raise InputError(
            f"The label {text[:40]!r} is not one that svbrd knows. Use AV or HDV, or leave it "
            "empty. Yes and no, or 1 and 0, need a column named is_av."
        )
    return _SPELLINGS[word]


def spelled_for(heading: str, label: str) -> str:
    """The label as a column with that heading takes it."""
    answers = {AV: "yes", HDV: "no"} if clean_name(heading) == "is_av" else {}
    return answers.get(label, label)
