"""The label page beside a spreadsheet, another tab and `extract`. Cars are known by their times."""

import shutil
from pathlib import Path

import pytest

from svbrd.errors import InputError
from tests.support.browser import press, settle
from tests.support.spreadsheet import LIBREOFFICE, Spreadsheet, libreoffice, rows_in
from tests.support.street import cars_in, extract_cars, extract_street, labels_by_car

FILE = Path("tracks/labels.csv")
HEADER = "recording,vehicle,label\n"


def on_page(tab):
    labels = tab.locator(".card").evaluate_all("cards => cards.map((card) => card.dataset.label)")
    return {number: label for number, label in enumerate(labels, start=1) if label}


def in_file(path=FILE):
    return {int(row["vehicle"]): row["label"] for row in rows_in(path) if row["label"]}


def noticed(tab, words):
    tab.wait_for_selector(f"#notice:has-text('{words}')")
    settle(tab)


def showing_all(tab):
    tab.click("[data-showing=all]")
    settle(tab)
    return tab


@pytest.fixture
def numbered(street):
    """A clip whose name a spreadsheet takes for a number."""
    extract_street(street, "tracks", shutil.copy(street / "street.mp4", "00012.mp4"))


@pytest.mark.parametrize("where", ["file", "tab"])
def test_the_rest_leaves_alone_what_was_labelled_elsewhere(label, tracks, where):
    tab = label()
    tab.route("**/status", lambda route: route.abort())  # so that it cannot learn of them in time
    if where == "file":
        FILE.write_text(f"{HEADER}street,1,AV\nstreet,2,AV\n")
    else:
        press(tab.second(), "a", "a")
    press(tab, "Shift+H")
    assert labels_by_car() == {1: "AV", 2: "AV"} | dict.fromkeys(range(3, 9), "HDV")
    assert "street 1 is now AV; street 2 is now AV" in tab.inner_text("#notice")
    tab.unroute("**/status")
    press(tab, "z")
    assert labels_by_car() == on_page(tab) == {1: "AV", 2: "AV"}


def test_undo_leaves_a_label_that_was_changed_since(label, tracks):
    tab = label()
    press(tab, "Shift+H")
    sheet = Spreadsheet(FILE)
    sheet.type("street", 3, label="AV")
    sheet.type("street", 4, note="taxi")
    sheet.save()
    press(tab, "z")
    assert labels_by_car() == on_page(tab) == {3: "AV"}
    assert [row["vehicle"] for row in rows_in(FILE) if row["note"] == "taxi"] == ["4"]


@pytest.mark.parametrize("start", ["no file", "typed", "labelled"])
def test_a_sheet_that_was_open_meanwhile_loses_no_label(label, tracks, start):
    if start == "typed":
        FILE.write_text(f"{HEADER}street,8,HDV\n")
        sheet = Spreadsheet(FILE)
    tab = showing_all(label())
    if start == "labelled":
        tab.click(".card >> nth=7")
        press(tab, "h")
        tab.click(".card >> nth=0")
    if start != "typed":
        sheet = Spreadsheet(FILE)
    press(tab, "a", "a", "a", "h")
    sheet.type("street", 7, label="AV")
    sheet.type("street", 8, label="HDV")
    sheet.save()
    expected = {1: "AV", 2: "AV", 3: "AV", 4: "HDV", 7: "AV", 8: "HDV"}
    assert labels_by_car() == expected
    noticed(tab, "street 7: no label to AV")
    assert on_page(tab) == in_file() == expected

    tab.click(".card >> nth=6")
    press(tab, "s")
    sheet.rows.remove(sheet.row(8))
    sheet.save()  # again, still with 7 as an AV
    noticed(tab, "street 8: HDV to no label")
    assert on_page(tab) == in_file() == {1: "AV", 2: "AV", 3: "AV", 4: "HDV", 7: "unsure"}
    tab.click("#notice >> text=Undo that")
    settle(tab)
    assert in_file()[8] == "HDV"


def test_a_sheet_saved_after_the_page_has_closed_loses_nothing(label, tracks, caplog):
    tab = label()
    press(tab, "a")
    sheet = Spreadsheet(FILE)
    press(tab, "a", "a")
    tab.close()
    sheet.save()
    assert labels_by_car() == dict.fromkeys([1, 2, 3], "AV") and in_file() == {1: "AV"}
    assert "saved from an older copy" in caplog.text


@pytest.mark.skipif(not LIBREOFFICE, reason="LibreOffice is not on PATH")
def test_a_save_by_real_libreoffice(label, numbered, street):
    FILE.write_text("#,Recording,Vehicle,Label,Note\n1,00012,8,HDV,Citroën\n", encoding="utf-8")
    tab = label()
    press(tab, "a")
    opened = libreoffice(FILE, "ods", "open")
    press(tab, "a", "a", "h")
    extract_cars(street, "tracks", range(2, 9), "00012.mp4")
    noticed(tab, "extracted again")
    tab.close()
    libreoffice(opened, "csv", "tracks")
    assert [row["Recording"] for row in rows_in(FILE)] == ["12", "12"]
    assert labels_by_car() == {2: "AV", 3: "AV", 4: "HDV", 8: "HDV"}
    extract_cars(street, "tracks", range(1, 9), "00012.mp4")
    assert labels_by_car() == {1: "AV", 2: "AV", 3: "AV", 4: "HDV", 8: "HDV"}
    assert [rows_in(FILE)[0][name] for name in ("#", "Note")] == ["1", "Citroën"]


@pytest.mark.parametrize("saved_before", [True, False])
def test_a_sheet_from_before_an_extraction_labels_no_other_car(label, street, saved_before):
    extract_cars(street, "tracks", [3, 4, 5, 6, 7])
    sheet, tab = Spreadsheet(FILE), showing_all(label())
    for id, text in ((1, "AV"), (2, "HDV"), (5, "AV")):
        sheet.type("street", id, label=text)
    if saved_before:
        sheet.save()
    extract_cars(street, "tracks", range(1, 9), halved=[7])
    sheet.save()
    assert labels_by_car().items() <= {3: "AV", 4: "HDV", 7: "AV"}.items()
    noticed(tab, "extracted again")
    assert labels_by_car() == {3: "AV", 4: "HDV", 7: "AV"}
    ids = [card.inner_text().split()[1] for card in tab.locator(".card p").all()]
    shown = {id: on_page(tab).get(place, "") for place, id in enumerate(ids, start=1)}
    assert shown == {id: text for id, _, text in cars_in("tracks")}


def test_a_page_left_open_labels_nothing_by_an_old_picture(label, tracks, street):
    tab = label()
    # A poll that failed would put its own message in place of the refusal, so it gets old news.
    stale = tab.wait_for_event("response", lambda reply: reply.url.endswith("/status")).json()
    tab.route("**/status", lambda route: route.fulfill(json=stale))
    old = tab.get_attribute(".card img", "src")
    extract_cars(street, tracks, range(4, 9))
    press(tab, "a")
    assert "extracted again" in tab.inner_text("#failure") and labels_by_car() == {}
    assert not tab.request.get(tab.url + old).ok
    tab.unroute("**/status")
    noticed(tab, "extracted again")
    tab.wait_for_timeout(450)  # a key just after the sheet has changed is taken to be for the old
    press(tab, "h")
    assert labels_by_car() == {4: "HDV"}


def test_rows_are_matched_where_that_is_unambiguous_and_else_reported(label, numbered, caplog):
    typed = ["12,1,AV", "00012,5.0,HDV", "00012.MP4,02,AV", "21,3,AV", "00012,44,AV"]
    FILE.write_text(HEADER + "\n".join(typed))
    tab = showing_all(label())
    assert labels_by_car() == on_page(tab) == {1: "AV", 2: "AV", 5: "HDV"}
    assert "2 labels are on no vehicle" in caplog.text
    tab.click("#left-out summary")
    assert "AV in 21: there is no recording" in tab.inner_text("#left-out")
    assert "there is no vehicle 44" in tab.inner_text("#left-out")
    press(tab, "h")
    assert labels_by_car()[1] == "HDV" and len(rows_in(FILE)) == 5


def test_a_row_that_is_typed_beside_one_that_matches_nothing_is_announced(label, tracks):
    tab = label()
    FILE.write_text(f"{HEADER}street,4,AV\nstreet,44,AV\n")
    noticed(tab, "street 4: no label to AV")


def test_a_page_reloaded_on_an_unreadable_file_says_why_and_recovers(label, tracks):
    tab = label()
    press(tab, "a")
    good, broken = FILE.read_text(), FILE.read_text().replace("label", "lable")
    FILE.write_text(broken)
    press(tab, "h")
    assert "Not saved" in tab.inner_text("#failure") and on_page(tab) == {1: "AV"}
    tab.reload()
    settle(tab)
    assert "needs a 'label' column" in tab.inner_text("#failure")
    assert "once the labels can be read" in tab.inner_text("#sheet")
    press(tab, "h", "Shift+H", "n", "z", "Space", "?")
    assert tab.is_visible("#help") and FILE.read_text() == broken
    press(tab, "Escape")
    FILE.write_text(good)
    tab.wait_for_selector("#failure", state="hidden")
    settle(tab)
    press(tab, "h")
    assert labels_by_car() == {1: "AV", 2: "HDV"}


def test_unsure_keeps_a_vehicle_out_of_its_clips_label(label, tracks):
    FILE.write_text(f"{HEADER}street,,HDV\n")
    tab = showing_all(label())
    press(tab, "s", "a")
    assert labels_by_car() == {2: "AV"} | dict.fromkeys(range(3, 9), "HDV")
    assert on_page(tab) == labels_by_car() | {1: "unsure"}


@pytest.mark.parametrize("typed", ["street,1,HVD", "street,1,AV\nstreet,1,HDV"])
def test_what_learning_refuses_is_shown_and_can_be_mended(label, tracks, typed):
    FILE.write_text(f"{HEADER}{typed}\n")
    tab = label()
    with pytest.raises(InputError, match="vehicle 1 of street") as refusal:
        labels_by_car()
    assert on_page(tab) == {1: "unclear"} and tab.inner_text("#errors ul") in str(refusal.value)
    press(tab, "h")
    assert labels_by_car() == {1: "HDV"} and tab.is_hidden("#errors")


def test_a_set_aside_row_labels_only_the_vehicle_typed_into_it(label, tracks, street):
    FILE.write_text(f"{HEADER}street,1,AV\n")
    extract_cars(street, tracks, range(2, 9))
    tab, sheet = showing_all(label()), Spreadsheet(FILE)
    sheet.rows[0]["label"] = "HDV"
    sheet.save()
    noticed(tab, "Changed elsewhere")
    assert labels_by_car() == on_page(tab) == {}
    sheet.rows[0].update(label="", vehicle="2")
    sheet.save()
    assert labels_by_car() == {2: "AV"}
    tab.wait_for_selector(".card:first-child[data-label=AV]")


def test_a_double_click_labels_one_vehicle_or_one_sheet(label, tracks):
    tab = label(size=(600, 640))
    tab.dblclick("[data-choice=AV]", delay=30)
    settle(tab)
    assert labels_by_car() == {1: "AV"}
    count = tab.locator(".card").count()
    tab.dblclick("#rest", delay=250)
    settle(tab)
    assert len(labels_by_car()) == count < 8


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_key_keeps_the_files_own_form(label, tracks, encoding):
    lines = ["Café corner, May", "", "#;Track ID;Recording;;Is AV;Note", "7;4;street;x;no;=dome"]
    FILE.write_bytes("\r\n".join(lines).encode(encoding))
    press(label(), "a")
    saved = FILE.read_bytes().decode(encoding).split("\r\n")
    assert saved[:2] == lines[:2] and saved[2].startswith(f"{lines[2]};")
    assert saved[3].startswith("7;4;street;x;no;'=dome;") and saved[4].startswith(";1;street;;yes;")
    assert labels_by_car() == {1: "AV", 4: "HDV"}


def test_half_a_screen_keeps_the_cards_large_and_every_button_in_sight(label, tracks):
    tab = label(size=(1366, 700))
    tab.click(".card >> nth=7")
    tab.set_viewport_size({"width": 683, "height": 700})
    tab.wait_for_function("() => document.querySelectorAll('.card').length < 8")
    settle(tab)
    assert tab.inner_text("#name") == "Vehicle 8 in street"
    assert min(card.bounding_box()["width"] for card in tab.locator(".card").all()) > 180
    for button in tab.locator("button:visible").all():
        box = button.bounding_box()
        middle = [box["x"] + box["width"] - 3, box["y"] + box["height"] / 2]
        assert button.evaluate("(b, at) => b.contains(document.elementFromPoint(...at))", middle)


def test_any_save_can_be_undone_from_the_history_even_a_deletion(label, tracks):
    press(label(), "a", "a", "h")
    FILE.unlink()
    tab = label()
    assert not on_page(tab) and tab.locator(".card").count() == 8
    for summary in ("street 1: AV to no label", "street 2: no label to AV"):
        tab.click("#show-history")
        tab.click(f"#history tr:has-text('{summary}') >> nth=-1 >> button")
        settle(tab)
    assert labels_by_car() == on_page(tab) == {1: "AV", 3: "HDV"}
