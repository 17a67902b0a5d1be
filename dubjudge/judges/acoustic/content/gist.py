"""A take against its subtitle, which gives the sense of the line and not its words."""

from dubjudge.evidence.text.matching import shared_letters, shared_spelling
from dubjudge.evidence.text.words import spoken_letters
from dubjudge.judges.acoustic.content.meaning import text_of
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.judges.translation import similarity_of
from dubjudge.models import meaning
from dubjudge.models.whisper import scale as whisper


def find_gist_fault(reference: Utterance, dub: Utterance, similarity: float | None) -> Fault | None:
    """`similarity` is that of the take to the source."""
    if dub.subtitle is None:
        return None
    written = spoken_letters(dub.subtitle, dub.language)
    heard = spoken_letters(dub.heard.text, dub.language)
    return _other_line(dub, written, heard, similarity) or _part(reference, dub, written, heard)


def similarity_by_subtitle(reference: Utterance, dub: Utterance, similarity: float) -> float:
    """A take that says its subtitle is as true to the source as that is, however it was heard."""
    if dub.subtitle is None:
        return similarity
    written, heard = (spoken_letters(t, dub.language) for t in (dub.subtitle, dub.heard.text))
    if CUT_POINTS["gist_spelling"].severity(shared_spelling(written, heard)):
        return similarity
    source = text_of(reference).words
    return max(similarity, similarity_of(source, dub.subtitle, dub.evidence.cache))


def _other_line(dub: Utterance, written: str, heard: str, similarity: float | None) -> Fault | None:
    subtitle, spelling = dub.subtitle or "", shared_spelling(written, heard)
    if not CUT_POINTS["gist_spelling"].severity(spelling):
        return None
    if similarity is not None and not CUT_POINTS["gist_of_source"].severity(similarity):
        return None  # it says what the source does, so the subtitle is the one that strays
    cuts, score, evidence = (
        CUT_POINTS["gist_spelling_alone"],
        spelling,
        {"subtitle_spelling": spelling},
    )
    if dub.language in meaning.LANGUAGES and heard:
        cuts = CUT_POINTS["gist_sense"]
        score = similarity_of(subtitle, dub.heard.text, dub.evidence.cache)
        evidence["subtitle_similarity"] = score
    if len(heard) < cuts.min_letters or (severity := cuts.severity(score)) is None:
        return None
    if dub.heard.nll_per_letter > whisper.QUOTABLE_NLL:
        message = f"Could not be matched to the subtitle: it was heard as {quote(dub.heard.text)}."
        return Fault("meaning", dub.activity.extent, "minor", 0.5, message, evidence)
    message = f"Says {quote(dub.heard.text)}, where the subtitle has {quote(subtitle)}."
    confidence = cuts.confidence(score)
    return Fault("meaning", dub.activity.extent, severity, confidence, message, evidence)


def _part(reference: Utterance, dub: Utterance, written: str, heard: str) -> Fault | None:
    lost = 1 - shared_letters(written, heard) / max(1, len(written))
    if len(written) < CUT_POINTS["lost_subtitle"].min_letters or not (
        severity := CUT_POINTS["lost_subtitle"].severity(lost)
    ):
        return None
    wanted_s, given_s = reference.activity.speaking_s, dub.activity.speaking_s
    is_short = wanted_s > 0 and CUT_POINTS["short_speech"].severity(given_s / wanted_s)
    says_less = (
        len(written) >= CUT_POINTS["few_letters"].min_letters
        and dub.heard.nll_per_letter <= whisper.FLUENT_NLL
        and CUT_POINTS["few_letters"].severity(len(heard) / len(written))
    )
    if not (is_short or says_less):
        return None
    message = (
        f"Lacks much of the subtitle's {quote(dub.subtitle or '')}: it was heard as "
        f"{quote(dub.heard.text)}."
    )
    evidence = {"lost_share": lost, "speech_s": given_s, "reference_speech_s": wanted_s}
    confidence = CUT_POINTS["lost_subtitle"].confidence(lost)
    return Fault("missing_words", dub.activity.extent, severity, confidence, message, evidence)
