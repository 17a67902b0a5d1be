"""Names and terms that depart from the glossary, in the script or in what was said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from dubjudge.core.findings import Severity
from dubjudge.core.spans import Span
from dubjudge.evidence.text.words import Word, split_words
from dubjudge.formats.glossary import Term
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS, CutPoints
from dubjudge.models.whisper.scale import EVENLY_CLEAR_NLL
from dubjudge.programme.findings import new_finding
from dubjudge.programme.lines import Found, JudgedLine

# An ending of up to this many letters may be changed or added, since names are declined too.
ENDING_LETTERS = 3
MIN_DECLINED_LETTERS = 4
# A compound may hold a term of at least this length.
MIN_COMPOUNDED_LETTERS = 5


@dataclass(frozen=True)
class _Text:
    text: str
    language: str | None
    is_script: bool

    @property
    def words(self) -> tuple[Word, ...]:
        return _words(self.text, self.language)


@lru_cache(maxsize=2**17)  # room for the terms of the largest glossary
def _words(text: str, language: str | None) -> tuple[Word, ...]:
    return split_words(text, language)


def find_glossary_faults(lines: Sequence[JudgedLine], terms: Sequence[Term]) -> Iterator[Found]:
    for line in lines if terms else ():
        reference, dub, cue = line.reference.facts, line.dub.facts, line.cue
        if not dub.speech:
            continue
        source = _Text(cue.source_text or reference.text, reference.language, bool(cue.source_text))
        target = _Text(cue.script or dub.text, dub.language, bool(cue.script))
        heard = _Text(line.transcript, dub.language, False)
        is_sure = target.is_script or dub.surprise <= EVENLY_CLEAR_NLL
        for message, written, severity in _departures(source, target, heard, terms):
            span = _place(written, line) or line.dub.extent
            severity, confidence = (severity, 0.85) if is_sure else ("minor", 0.55)
            yield line, new_finding("glossary", span, severity, confidence, message)
    _words.cache_clear()


def find_in_script(
    source: tuple[str, str], target: tuple[str, str], terms: Sequence[Term]
) -> list[tuple[str, str, Severity]]:
    """The departures of a line that is not yet recorded. Each text comes with its language."""
    script = _Text(*target, is_script=True)
    return list(_departures(_Text(*source, is_script=True), script, script, terms))


def _departures(
    source: _Text, target: _Text, heard: _Text, terms: Sequence[Term]
) -> Iterator[tuple[str, str, Severity]]:
    """Each one's message, and the words at fault."""
    has = "The script has" if target.is_script else "Says"
    called_for = [term for term in terms if term.source and _find(term.source, source)]
    for term in terms:
        wanted = f"where the glossary has {quote(term.target)}"
        if written := _avoided(term, target):
            yield f"{has} {quote(written)} {wanted}.", written, "major"
        elif _find(term.target, target, is_lenient=True):
            said = (
                found
                for avoid in term.avoid
                if not _find(avoid, target) and (found := _find(avoid, heard))
            )
            if (written := next(said, None)) and not _resembles(
                term.target, heard, CUT_POINTS["term_as_heard"]
            ):
                yield f"Says {quote(written)} {wanted}.", written, "major"
        elif (
            written := next(filter(None, (_find(avoid, target) for avoid in term.avoid)), None)
        ) or (written := _misspelt(term, target, terms, is_called_for=term in called_for)):
            yield f"{has} {quote(written)} {wanted}.", written, "major"
        elif term in called_for and not _is_answered(term, target, called_for):
            message = f"Does not render {quote(term.source or '')} as {quote(term.target)}."
            yield message, "", "major" if source.is_script else "minor"


def _avoided(term: Term, target: _Text) -> str | None:
    """A form to avoid, to the letter. It counts even if it could pass for the term declined."""
    own = _Text(term.target, target.language, is_script=True)
    for avoid in term.avoid if target.is_script else ():
        if not any(wanted == said for wanted, said, _ in _runs(avoid, own)):
            for wanted, said, written in _runs(avoid, target):
                if wanted == said:
                    return written
    return None


def _is_answered(term: Term, target: _Text, called_for: Sequence[Term]) -> bool:
    """By another rendering that the glossary allows, by a longer term, or by a mishearing."""
    own = (term.source or "").casefold()
    rivals = (o for o in called_for if o is not term and own in (o.source or "").casefold())
    if any(_find(other.target, target, is_lenient=True) for other in rivals):
        return True
    return not target.is_script and bool(
        _resembles(term.target, target, CUT_POINTS["misheard_term"])
    )


def _misspelt(
    term: Term, target: _Text, terms: Sequence[Term], *, is_called_for: bool
) -> str | None:
    if not target.is_script or not (is_called_for or term.target[:1].isupper()):
        return None
    written = _resembles(term.target, target, CUT_POINTS["misspelt_term"])
    if written is None or any(written.casefold() == other.target.casefold() for other in terms):
        return None
    # Unless the source asks for it, only a capital within a sentence shows that a name is meant.
    before = target.text[: target.text.index(written)].rstrip(" \"'“‘«¿¡-–—")
    is_name = written[0].isupper() and bool(before) and before[-1] not in ".!?…:"
    return written if is_called_for or is_name else None


def _runs(phrase: str, text: _Text) -> Iterator[tuple[str, str, str]]:
    """The phrase as spoken; and each run of about as many words, as spoken and as written."""
    wanted, words = _words(phrase, text.language), text.words
    spoken = "".join(word.spoken for word in wanted)
    for count in {len(wanted), max(1, len(wanted) - 1), len(wanted) + 1} if spoken else ():
        for run in zip(*(words[first:] for first in range(count)), strict=False):
            yield spoken, "".join(w.spoken for w in run), text.text[run[0].start : run[-1].end]


def _find(phrase: str, text: _Text, *, is_lenient: bool = False) -> str | None:
    """The words as written, if the text holds the phrase in some form.

    Only a match that acquits may be lenient, since "more than" holds "Ethan".
    """

    def matches(wanted: str, said: str, written: str) -> bool:
        if is_lenient:
            is_compound = len(wanted) >= MIN_COMPOUNDED_LETTERS and wanted in said
            return is_compound or _is_form(wanted, said)
        is_split = len(written.split()) > len(phrase.split())
        return wanted == said if is_split else _is_form(wanted, said)

    forms = [run[-1] for run in _runs(phrase, text) if matches(*run)]
    return min(forms, key=len, default=None)


def _is_form(wanted: str, said: str) -> bool:
    if len(wanted) < MIN_DECLINED_LETTERS:
        return said in (wanted, wanted + "s")
    stem = wanted.rstrip("aeiouy")
    stem = stem if len(stem) >= MIN_DECLINED_LETTERS else wanted
    return said.startswith(stem) and len(said) - len(stem) <= ENDING_LETTERS


def _resembles(phrase: str, text: _Text, cuts: CutPoints) -> str | None:
    scored = (
        (Levenshtein.normalized_similarity(wanted, said), written)
        for wanted, said, written in _runs(phrase, text)
    )
    score, written = max(scored, default=(0.0, ""))
    return written if cuts.severity(score) else None


def _place(written: str, line: JudgedLine) -> Span | None:
    words = [word for word in line.dub.facts.words if word.text in written.split()]
    return Span(words[0].start_s, words[: len(written.split())][-1].end_s) if words else None
