"""What a notebook shows of the results."""

import pytest

import svbrd
from tests.support.reviewed import reviewed


@pytest.fixture
def session(tmp_path_factory, _own_folder):
    return reviewed(tmp_path_factory)


def test_results_print_briefly_and_show_as_tables(session):
    cards = svbrd.list_rules()
    told = svbrd.explain(session.data, "car1", recording="run0-1")
    scored = svbrd.evaluate(session.data, baselines="none")
    name = cards.library.rules[0].name
    for result, cell in ((cards, name), (cards.library, name), (told, name), (scored, "rules")):
        assert len(repr(result)) < 400 and str(result) == repr(result)
        assert f"<td>{cell}</td>" in result._repr_html_()
        assert cell in result.to_frame().to_numpy().ravel().tolist()
    assert name in svbrd.plot_explanation(told)._repr_svg_()


def test_a_dry_run_stores_nothing_and_a_name_stays_text(session):
    before = svbrd.library_history()
    added = svbrd.add_rule("std(accel) < 0.5", name="<b>calm</b>", dry_run=True)
    edited = svbrd.edit_rule("R1", condition="std(accel) < 0.5", dry_run=True)
    assert added.effect and edited.effect and svbrd.retire_rule("R1", dry_run=True).before
    assert svbrd.library_history() == before
    svbrd.add_rule("std(accel) < 0.5", name="<b>calm</b>")
    assert "&lt;b&gt;calm" in svbrd.list_rules()._repr_html_()
