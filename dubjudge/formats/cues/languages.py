"""Choose among texts that are marked with their language."""

from collections.abc import Sequence
from dataclasses import dataclass

from dubjudge.core.errors import InputError
from dubjudge.core.languages import possible_languages, resolve_language
from dubjudge.formats.cues.parsed import SheetError, listed
from dubjudge.formats.table import column_key


@dataclass(frozen=True)
class Languages:
    """The source's and the dub's language, as the user wrote them."""

    source: str | None = None
    target: str | None = None

    @property
    def codes(self) -> tuple[str | None, ...]:
        """Those that a file for the dub may be written in; None stands for any."""
        target = language_code(self.target)
        return (language_code(self.source) or target, target)


def language_code(text: str | None) -> str | None:
    try:
        return resolve_language(text) if text else None
    except InputError:
        return None


def same_language(one: str | None, other: str | None) -> bool:
    if not one or not other:
        return False
    return bool(_codes(one) & _codes(other))


def _codes(text: str) -> set[str]:
    """Text marked "zh-HK" may serve a dub in Cantonese or in Mandarin."""
    try:
        return set(possible_languages(text))
    except InputError:
        return {text.casefold()}


def pick_language(names: Sequence[str], wanted: str | None, flag: str) -> str | None:
    """The name for the wanted language. "es-MX" tells two kinds of Spanish apart."""
    matching = [name for name in dict.fromkeys(names) if same_language(name, wanted)]
    exact = [name for name in matching if column_key(name) == column_key(wanted or "")]
    if len(exact or matching) > 1:
        raise SheetError(f"it has text in {listed(matching)}; give one of these as {flag}")
    return next(iter(exact or matching), None)


def pick_target(names: Sequence[str], languages: Languages) -> str | None:
    """The dub's language among `names`; None if they hold nothing but the source's."""
    if picked := pick_language(names, languages.target, "--target-language"):
        return picked
    others = [name for name in dict.fromkeys(names) if not same_language(name, languages.source)]
    if others and languages.target:
        raise SheetError(
            f"it has text in {listed(others)}, but none in '{languages.target}'; "
            "check --target-language and --source-language"
        )
    if len(others) > 1:
        raise SheetError(f"it has text in {listed(others)}; give --target-language")
    return next(iter(others), None)
