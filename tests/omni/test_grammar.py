import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from outlines_core.json_schema import build_regex_from_schema

from dubjudge.core.kinds import DIMENSIONS
from dubjudge.judges.omni.grammar import MAX_SPANS, CheckAnswer, CompareAnswer, grammar_of
from tests.omni.answers import checked, compared, span

ENFORCED = {"type", "properties", "required", "additionalProperties", "anyOf", "enum", "items"}
ENFORCED |= {"maxItems", "pattern"}
CLICK = span("click", "1.0", "1.1", candidate="A")


def keywords(node):
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    inner += [node["items"]] if "items" in node else []
    return set(node).union(*map(keywords, inner))


def admits(schema, text):
    return re.fullmatch(build_regex_from_schema(schema), text) is not None


@pytest.mark.parametrize("form", [CompareAnswer, CheckAnswer])
def test_only_what_outlines_enforces_is_used(form):
    assert keywords(json.loads(grammar_of(form))) <= ENFORCED
    assert keywords(json.loads(grammar_of(form, 4))) - ENFORCED == {"maxLength"}


def test_the_anchor_comes_first_and_overall_last():
    parts = json.loads(grammar_of(CompareAnswer))["properties"]
    assert list(parts) == ["anchor", "dimensions", "overall"]
    assert tuple(parts["dimensions"]["properties"]) == DIMENSIONS


def test_good_answers_are_admitted():
    assert admits(
        grammar_of(CompareAnswer), compared("A", [CLICK], timing="tie", speaker="unknown")
    )
    assert admits(grammar_of(CheckAnswer), checked([span("flat", "0.0", "2.0")], emotion="flawed"))


@pytest.mark.parametrize(
    "text",
    [
        compared("tie").replace(', "tie_note": "Because."', ""),
        compared("tie").replace('"tie"', '"A"'),
        compared("A", [CLICK] * (MAX_SPANS + 1)),
        compared("A", [CLICK | {"start_s": "-1.0"}]),
        compared("A", [CLICK | {"kind": "flat"}]),
        compared("A", [CLICK | {"severity": "critical"}]),
    ],
)
def test_bad_answers_cannot_be_written(text):
    assert not admits(grammar_of(CompareAnswer), text)


@pytest.mark.parametrize("form", [CompareAnswer, CheckAnswer])
@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_whatever_the_grammar_admits_parses(form, data):
    admitted = st.from_regex(build_regex_from_schema(grammar_of(form, 3)), fullmatch=True)
    form.model_validate_json(data.draw(admitted))


def test_times_from_a_server_that_enforces_no_pattern_are_read():
    def read(start_s, end_s):
        text = checked([span("click", start_s, end_s)])
        [fault] = CheckAnswer.model_validate_json(text).faults
        return fault.start_s, fault.end_s

    assert read(1, "1.27") == ("1.0", "1.3")
    for unreadable in (-1, "0:01", True, None):
        with pytest.raises(ValueError, match="start_s"):
            read(unreadable, "2.0")
