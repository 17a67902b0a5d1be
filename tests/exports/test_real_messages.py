"""Reports read the judge's prose. These take it from its source, so that rewording it fails."""

import ast
import inspect
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dubjudge.core.spans import Span
from dubjudge.formats.glossary import Term
from dubjudge.judges.acoustic import content, decision, pronunciation, wording
from dubjudge.judges.acoustic.calibration import shipped_calibration
from dubjudge.judges.acoustic.content import gate, gist
from dubjudge.judges.acoustic.opinion import Opinion
from dubjudge.programme.context import rules
from dubjudge.programme.context.glossary import find_glossary_faults
from dubjudge.report.causes import remedy_of
from dubjudge.report.quotes import studio_message
from tests.programme.test_context import judged
from tests.store.builders import finding, line

SCRIPT = "Dame las llaves."
MISHEARD = "blub"
# What a message's quotation holds, by how the source names it. Any other is the script's.
QUOTED = {
    "heard.text": MISHEARD,
    "line.transcript": MISHEARD,
    "facts.text": MISHEARD,
    "_sound": "yaves",
}


def sentences_in(module):
    """Each f-string that ends a sentence, with each choice of its variable parts."""
    for function in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(function, ast.FunctionDef):
            nodes = list(ast.walk(function))
            assigned = {
                ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)
            }
            for node in (n for n in nodes if isinstance(n, ast.JoinedStr)):
                yield from (text for text in rendered(node, assigned) if text.endswith("."))


def rendered(node, assigned):
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.JoinedStr(values=[first, *rest]):
            ends = rendered(ast.JoinedStr(rest), assigned) if rest else [""]
            return [start + end for start in rendered(first, assigned) for end in ends]
        case ast.FormattedValue(value=value):
            return rendered(value, assigned)
        case ast.IfExp(body=body, orelse=orelse):
            return rendered(body, assigned) + rendered(orelse, assigned)
        case ast.Name(id=name) if name in assigned:
            return rendered(assigned[name], {k: v for k, v in assigned.items() if k != name})
        case ast.Call(func=ast.Name(id="quote"), args=[given]):
            named = (words for name, words in QUOTED.items() if name in ast.unparse(given))
            return [f'"{next(named, "llaves")}"']
    return ["x"]


def for_a_studio(message):
    """Of a kind with no short form to fall back on, unless the transcript is its whole point."""
    kind = "meaning" if message.startswith("Says") else "flat"
    return studio_message(finding(kind, message=message), line(text=SCRIPT))


@pytest.mark.parametrize("module", [content, gate, gist, pronunciation, rules])
def test_a_transcript_is_cut_out_of_a_message_and_leaves_no_gap(module):
    messages = [text for text in sentences_in(module) if MISHEARD in text]
    assert messages
    for message in messages:
        said = for_a_studio(f"Speech.{message}" if message[0] == " " else message)
        assert MISHEARD not in said and "[…]" not in said and said.endswith("."), message


def test_a_dictionarys_spelling_is_kept():
    [message] = [text for text in sentences_in(pronunciation) if "yaves" in text]
    # The sound that was heard is quoted from the same dictionary.
    message = message.replace("x", '"llaves"', 1).replace(" x ", ' "yabes" ')
    assert for_a_studio(message) == message


def test_a_place_among_misheard_words_is_cut_out(monkeypatch):
    said = SimpleNamespace(run_within=lambda _: range(1), text_of=lambda _: MISHEARD)
    heard = SimpleNamespace(said=said, is_sure_of=bool)
    places = [wording.on_words(heard, Span(0, 1))]
    monkeypatch.setattr(wording, "_words_before", lambda *_: 2)
    monkeypatch.setattr(wording, "_landmark", lambda *_: range(2))
    for ends_a_phrase in (True, False):
        monkeypatch.setattr(wording, "is_punctuated_before", lambda *_, it=ends_a_phrase: it)
        places.append(f" {wording.after_words(heard, 1.0)}")
    assert len(set(places)) == 3
    assert {for_a_studio(f"It drops out{place}.") for place in places} == {"It drops out."}


@pytest.mark.parametrize(
    ("script", "heard", "person"),
    [
        ("Dame el arma.", "Dame el arma.", "adapter"),
        ("Dame eso.", "Dame eso.", "adapter"),
        ("Dame la espada.", "Dame el arma.", "actor"),
    ],
)
def test_a_glossary_fault_goes_to_whoever_made_it_and_keeps_its_term(script, heard, person):
    take = judged(1, texts=("Give me the sword.", script))
    take = replace(take, assessment=SimpleNamespace(transcript=heard))
    term = Term(source="sword", target="espada", avoid=("arma",))
    [(_, found)] = find_glossary_faults([take], [term])
    assert remedy_of(found, None).goes_to == person
    assert '"espada"' in studio_message(found, line(text=script, source_text="Give me the sword."))


def test_an_observation_can_be_told_from_what_a_verdict_adds(monkeypatch):
    monkeypatch.setattr(decision, "differing_words", lambda *_: ('"sí"', '"no"'))
    near, far = (Opinion("Calm.", {"delivery": gap, "arousal": 0.1}) for gap in (0.2, 1.4))
    model = shipped_calibration().dimensions["emotion"]
    with_words = decision.decide_dimension("emotion", near, far, model).verdict
    monkeypatch.undo()
    said = (
        with_words.a,
        with_words.b,
        decision.decide_dimension("emotion", near, far, model).verdict.a,
    )
    assert len({"Calm.", *said}) == 4
    assert set(map(decision.said_alone, said)) == {"Calm."}
