"""`compare --ask` against a scripted server, which tests the plumbing and no model's judgement."""

import pytest

from tests.support.differences import drives
from tests.support.scripted import Scripted

QUESTION = "Do AVs follow more closely?"


def choice(name="", expression="", if_yes="HDV", description=""):
    one = {"name": name, "description": description, "expression": expression}
    return {"measures": [{**one, "higher_if_yes": if_yes}]}


@pytest.fixture
def ask(cli):
    drives(0.5).to_csv("runs.csv", index=False)

    def run(*replies, status=0, otherwise=None):
        with Scripted(*replies, otherwise=otherwise, reads=False) as server:
            options = ("--ask", QUESTION, *server.options, "--json")
            return cli("compare", "runs.csv", *options, status=status), server.requests

    return run


@pytest.mark.parametrize(
    ("if_yes", "opening"), [("hdv", "No, the opposite holds."), ("AV", "Yes.")]
)
def test_the_answer_follows_the_data_whatever_the_question_expects(ask, if_yes, opening):
    ran, (request,) = ask(choice("Keeps a long time gap", if_yes=if_yes))
    (measure,) = ran.json["measures"]
    assert ran.json["answer"].startswith(f"{opening} AVs keep a longer time gap. AVs ")
    assert f"{measure['typical']['AV']:.2f} s" in ran.json["answer"]
    assert QUESTION in request.prompt and "Weaves" not in request.prompt


def test_a_bad_expression_goes_back_to_the_model(ask):
    ran, requests = ask(choice("Near", "min(gap)"), choice("", "min(headway)"))
    assert "This data has no gap" in requests[1].prompt
    assert [own["expression"] for own in ran.json["measures"]] == ["min(headway)"]


@pytest.mark.parametrize(
    ("name", "reading", "kept"),
    [
        ("Stays back", "min(headway)", True),
        ("Stays back", "std(accel)", False),
        ("37 s back", "", False),
    ],
)
def test_a_models_words_are_kept_only_if_they_are_true(ask, name, reading, kept):
    ran, _ = ask(
        choice(name, "min(headway)", description="Its shortest time gap."),
        {"readings": [{"id": "1", "expressions": [reading], "name_fits": "yes"}]},
    )
    assert (name in ran.out) == kept
    assert ran.json["measures"][0]["higher"] == "AV"


@pytest.mark.parametrize(
    ("reply", "message"),
    [({"measures": []}, "found no measure"), ("AVs: 40%", "no usable measure")],
)
def test_no_measure_gives_no_answer(ask, reply, message):
    assert message in ask(otherwise=reply, status=1)[0].err
