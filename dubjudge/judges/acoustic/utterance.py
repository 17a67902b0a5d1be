"""A clip in its role in a line: its language and its words are settled here, once."""

import re
from functools import cached_property

from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import PLAIN, Defect
from dubjudge.evidence.clip_evidence import Activity, ClipEvidence
from dubjudge.evidence.pace import Pace, measure_pace
from dubjudge.evidence.performance import Performance, estimate_performance
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.sharing import Leak
from dubjudge.evidence.text.directions import parse_script
from dubjudge.evidence.text.efforts import without_held_sounds
from dubjudge.evidence.text.matching import TextMatch, match_words
from dubjudge.evidence.text.words import split_words
from dubjudge.models.whisper import scale as whisper

# Whisper mishears up to about this share of the letters of a correct, heavily treated line.
MAX_MISHEARD_SHARE = 0.5
# A run this long, left out or put in, is no mishearing.
MIN_DEPARTURE_LETTERS = 8
LANGUAGES_TRIED = 3
MAX_RUBY_USES = 8
# What Whisper makes of music, such as "Thank you", is shorter.
MIN_SENTENCE_LETTERS = 12
# The probability of such a word. Even a misheard line has one that is likelier.
GUESSED_WORD = 0.1
MAX_SHOUT_S = 2.0
# About twice the fastest speech.
MAX_LETTERS_PER_S = 50
# Text copied from a terminal carries these, and their digits and letters are not words.
_ESCAPE_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Utterance:
    """Everything but `evidence`, `activity` and the written texts needs the clip to hold speech."""

    def __init__(
        self,
        evidence: ClipEvidence,
        language: str | None,
        text: str | None,
        *,
        is_reference: bool = False,
        subtitle: str | None = None,
        has_labels: bool = True,
    ) -> None:
        self.evidence = evidence
        self._is_reference = is_reference
        self.named_language = language
        self.leak: Leak | None = None  # the original voice, if it was found in this dub
        self._text, self._subtitle = text, subtitle
        written = parse_script(_ESCAPE_CODE.sub("", text or subtitle or ""), has_labels=has_labels)
        spoken = written.spoken if split_words(written.spoken, language) else None
        self.script_text = spoken if text else None
        self.subtitle = None if text else spoken
        self.labels, self.tags, self._ruby = written.labels, written.tags, written.ruby
        evidence.likely_script = self.script_text or ""

    def with_labels_as_words(self) -> "Utterance":
        """For a line such as "WARNING: the door is open"."""
        reread = Utterance(
            self.evidence,
            self.named_language,
            self._text,
            is_reference=self._is_reference,
            subtitle=self._subtitle,
            has_labels=False,
        )
        reread.leak = self.leak
        return reread

    @property
    def activity(self) -> Activity:
        return self.evidence.activity

    @cached_property
    def languages(self) -> dict[str, float]:
        """The probability of each, likeliest first. Whisper takes much Cantonese for Mandarin."""
        heard = dict(self.evidence.languages)
        if self.named_language != "yue":
            return heard
        heard["yue"] = heard.get("yue", 0.0) + heard.pop("zh")
        return dict(sorted(heard.items(), key=lambda item: -item[1]))

    @property
    def is_language_known(self) -> bool:
        """Whether the recogniser can write it down. If not, `heard` is a paraphrase."""
        return self.evidence.recogniser.knows(self.language)

    @cached_property
    def language(self) -> str:
        """As named; or else as heard, with the script settling a doubt."""
        if self.named_language:
            return self._plainly_other_than(self.named_language) or self.named_language
        likeliest = list(self.evidence.languages.items())[:LANGUAGES_TRIED]
        if likeliest[0][1] >= whisper.SURE_LANGUAGE or not (script := self.script_text):
            return likeliest[0][0]

        def fit(language: str) -> float:
            return sum(t.log_probability for t in self.evidence.script_fit(script, language).timed)

        return max((language for language, _ in likeliest), key=fit)

    def _plainly_other_than(self, named: str) -> str | None:
        """Told the wrong language of a reference, Whisper would translate it, and be quoted."""
        if not self._is_reference or self.script_text:
            return None
        nll = self.evidence.transcript(named).nll_per_letter
        if nll <= whisper.CLEAR_NLL:
            return None
        language, probability = next(iter(self.languages.items()))
        if probability < whisper.CERTAIN_LANGUAGE:
            return None
        own = self.evidence.transcript(language)
        return language if own.timed and own.nll_per_letter <= whisper.CLEAR_NLL else None

    @property
    def heard(self) -> Reading:
        return self.evidence.transcript(self.language)

    @cached_property
    def script(self) -> Reading | None:
        if (text := self.script_text) is None:
            return None

        def error_rate(wording: str) -> float:
            return match_words(split_words(wording, self.language), self.heard.words).error_rate

        # Whisper may write a word's own characters for its ruby, so either will do.
        for word, reading in self._ruby:
            places = [found.start() for found in re.finditer(re.escape(word), text)]
            for place in reversed(places[:MAX_RUBY_USES]):
                text = min(text, text[:place] + reading + text[place + len(word) :], key=error_rate)
        if (unheld := without_held_sounds(text)) != text:  # a transcript is dear
            text = min(text, unheld, key=error_rate)
        # Hearing a language takes the finer pass, which then may as well be used.
        is_rough = self._is_reference and self.named_language is not None
        return self.evidence.script_fit(text, self.language, is_rough=is_rough)

    @cached_property
    def match(self) -> TextMatch | None:
        return match_words(self.script.words, self.heard.words) if self.script else None

    @cached_property
    def said(self) -> Reading:
        """The best account of the words: the script where the sound bears it out."""
        script = self.script
        if script is None:
            return self.heard
        if not self.is_language_known:
            return script
        # A script that repeats itself seems likely to Whisper, whatever the sound holds.
        fits = script.nll_per_letter <= whisper.TRUSTED_SCRIPT_NLL
        if self._is_reference and fits and script.letters <= self.most_letters:
            return script
        match, heard = self.match, self.heard
        if heard.letters > self.most_letters >= script.letters:
            return script  # Whisper's decoder went round in a loop
        if match is None or match.error_rate > MAX_MISHEARD_SHARE:
            return heard
        departures = [
            *(script.letters_in(run) for run in match.missing),
            *(heard.letters_in(run) for run in (*match.added, *match.repeated)),
        ]
        return script if max(departures, default=0) < MIN_DEPARTURE_LETTERS else heard

    @property
    def most_letters(self) -> float:
        """Nobody could say more in this much speech."""
        return MAX_LETTERS_PER_S * self.activity.speaking_s

    @cached_property
    def performance(self) -> Performance:
        return estimate_performance(self.evidence)

    @cached_property
    def pace(self) -> Pace:
        return measure_pace(self.said, self.activity.speech)

    @property
    def script_excess(self) -> float:
        """How much worse than Whisper's own words the script fits, in nats per letter."""
        script = self.script
        return script.nll_per_letter - self.heard.nll_per_letter if script else 0.0

    @property
    def is_guesswork(self) -> bool:
        """Whether `said` is a transcript too poor to count syllables in."""
        if self.script is not None:
            return False
        if not self.is_language_known:
            return True
        heard = self.heard
        return heard.nll_per_letter > whisper.GUESSWORK_NLL or heard.letters > self.most_letters

    @property
    def is_wordless(self) -> bool:
        """Whether it is silent, or only a sound such as music, at which Whisper guesses."""
        if not self.evidence.has_speech or not self.heard.timed:
            return True
        # Whisper only guesses at a shout of a word or two, which is speech all the same.
        if self.activity.speaking_s <= MAX_SHOUT_S and self._is_lone_voice:
            return False
        is_long = self.heard.letters >= MIN_SENTENCE_LETTERS
        # The detector takes some music for a voice.
        if self.is_guessed:
            return True
        most_nll = whisper.GUESSWORK_NLL if is_long else whisper.CLEAR_NLL
        return self.heard.nll_per_letter > most_nll and not self.evidence.has_voice

    @property
    def is_guessed(self) -> bool:
        """Whether the transcript is a word or two, of which Whisper is sure of none."""
        heard = self.heard
        return heard.letters < MIN_SENTENCE_LETTERS and all(
            timed.confidence < GUESSED_WORD for timed in heard.timed
        )

    @property
    def _is_lone_voice(self) -> bool:
        """The detector fires on much music, but that has a background or else no pitch."""
        evidence = self.evidence
        return not self.activity.bounds and evidence.has_voice and bool(evidence.prosody.melody)

    def is_sure_of(self, run: range) -> bool:
        """Whether these words of `said` can be quoted as fact."""
        said = self.said
        return said is self.script or (
            self.is_language_known
            and all(said.timed[i].confidence >= whisper.QUOTABLE_WORD for i in run)
        )

    def strongest(self, kind: str) -> Defect | None:
        """Of a kind that lasts."""
        found = (defect for defect in self.evidence.sustained_defects if defect.kind == kind)
        return max(found, key=lambda defect: defect.strength, default=None)

    @property
    def roominess(self) -> float:
        """From 0 for a dry recording to 1 for plain reverb."""
        room = self.strongest("reverb")
        return min(1.0, room.strength / PLAIN) if room else 0.0

    def share_at(self, span: Span) -> float:
        """How far through the line a span lies, from 0 to 1."""
        extent = self.activity.extent
        return min(1.0, max(0.0, (span.middle_s - extent.start_s) / extent.duration_s))
