"""What every engine must do with the tiny checkpoint. Each check takes a live engine."""

import math
from functools import cache

import numpy as np

from dubjudge.judges.omni.grammar import CompareAnswer, grammar_of
from dubjudge.models.omni.engine import RATE_HZ, TOP_LOG_PROBABILITIES, Audio, Request

# Random weights end a string only when they must.
SHORT_COMPARE_SCHEMA = grammar_of(CompareAnswer, max_string_length=4)
# Enough for the longest answer that the grammar allows, at a character for each token.
MAX_TOKENS = 1500
# In nats. Repeating a request moves a log-probability only by float32's rounding.
SAME = 1e-4
CHANGED = 1e-3


@cache
def sound(seed, duration_s=1.0):
    """A tone with harmonics and a little noise. Each seed has its own pitch and rhythm."""
    generator = np.random.default_rng(seed)
    time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    pitch_hz, beat_hz = generator.uniform(100, 900), generator.uniform(2, 6)
    tone = sum(np.sin(2 * np.pi * k * pitch_hz * time_s) / k for k in range(1, 6))
    noise = generator.normal(0, 0.003, len(time_s))
    return (0.2 * tone * np.sin(np.pi * beat_hz * time_s) ** 2 + noise).astype(np.float32)


def three_clips():
    return [sound(0), sound(1), sound(2)]


def request_for(clips, schema=None, max_tokens=1, **sampling):
    reference, a, b = map(Audio, clips)
    parts = ("Reference:", reference, "Dub A:", a, "Dub B:", b, "Which dub is better?")
    return Request("You judge dubs.", parts, schema, max_tokens, **sampling)


def first_step(engine, clips):
    """The log-probabilities of the first token, with no grammar."""
    (answer,) = engine.submit(request_for(clips)).result()
    return answer.tokens[0].log_probabilities


def distance(one, other):
    """The largest change of a token that is among the likeliest in both."""
    return max((abs(one[text] - other[text]) for text in one.keys() & other), default=math.inf)


def check_sampled_answers_validate(engine):
    engine.warm_up(SHORT_COMPARE_SCHEMA)
    request = request_for(
        three_clips(), SHORT_COMPARE_SCHEMA, MAX_TOKENS, samples=30, temperature=1.0, seed=1
    )
    answers = engine.submit(request).result()

    assert len({answer.text for answer in answers}) == len(answers) == 30
    for answer in answers:
        assert answer.is_complete
        assert len(CompareAnswer.model_validate_json(answer.text).overall.rationale) <= 4
        # Only an opening brace may come first, so after the mask those tokens have it all.
        opening = answer.tokens[0].log_probabilities
        assert all(text.startswith("{") for text in opening)
        assert math.isclose(sum(map(math.exp, opening.values())), 1, abs_tol=0.01)
        assert max(len(token.log_probabilities) for token in answer.tokens) >= (
            TOP_LOG_PROBABILITIES
        )


def check_cut_answer_says_so(engine):
    engine.warm_up(SHORT_COMPARE_SCHEMA)
    request = request_for(three_clips(), SHORT_COMPARE_SCHEMA, max_tokens=5, samples=2)
    first, second = engine.submit(request).result()

    assert not first.is_complete
    assert first.text == second.text == "".join(token.text for token in first.tokens)
    assert len(first.tokens) == 5


def check_each_clip_is_heard_in_its_slot(engine):
    clips = three_clips()
    before = first_step(engine, clips)
    assert distance(before, first_step(engine, clips)) < SAME
    for slot in range(3):
        changed = list(clips)
        changed[slot] = sound(3)
        assert distance(before, first_step(engine, changed)) > CHANGED, f"clip {slot} is unheard"
    for order in [(1, 0, 2), (0, 2, 1)]:
        assert distance(before, first_step(engine, [clips[i] for i in order])) > CHANGED, order


def check_every_sample_hears_the_same_clips(engine):
    alone = first_step(engine, three_clips())
    request = request_for(three_clips(), samples=3, temperature=0.5)
    for answer in engine.submit(request).result():
        assert distance(alone, answer.tokens[0].log_probabilities) < SAME


def check_end_of_a_long_clip_is_heard(engine):
    whole = sound(4, 40.0)
    # Features are floored below the clip's loudest moment, so the new ending is a quiet one:
    # a louder one would change the start of a clip that had been cut, too.
    other_end = np.concatenate([whole[: -2 * RATE_HZ], 0.1 * sound(5, 2.0)])
    before = first_step(engine, [sound(0), whole, sound(2)])
    assert distance(before, first_step(engine, [sound(0), whole, sound(2)])) < SAME
    assert distance(before, first_step(engine, [sound(0), other_end, sound(2)])) > CHANGED


def check_adapter_changes_the_answer(engine, adapted_engine):
    before = first_step(engine, three_clips())
    assert distance(before, first_step(adapted_engine, three_clips())) > CHANGED
    assert engine.signature != adapted_engine.signature


ENGINE_CHECKS = (
    check_sampled_answers_validate,
    check_cut_answer_says_so,
    check_each_clip_is_heard_in_its_slot,
    check_every_sample_hears_the_same_clips,
    check_end_of_a_long_clip_is_heard,
)
