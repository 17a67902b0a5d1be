"""Check a translation as text, before it is recorded."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from dubjudge.api.calls import FilePath, checked_path, current_caller, optional_path, reads_text
from dubjudge.api.doctor import installed_version
from dubjudge.api.job import checked_language
from dubjudge.core.audit import ScriptLine
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, printable
from dubjudge.core.languages import resolve_language
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.glossary import Term, read_glossary
from dubjudge.formats.script import ScriptRow
from dubjudge.judges.profiles import load_profile
from dubjudge.models.catalogue import TEXT_MODELS
from dubjudge.models.sessions import usable_cores
from dubjudge.programme.script import check_row, read_script


@reads_text
def check_script(
    script: FilePath,
    translation: FilePath | None = None,
    *,
    out: FilePath | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    glossary: FilePath | None = None,
    fps: str | None = None,
    profile: FilePath = "dub",
    cache: bool = True,
    encoding: str | None = None,
) -> list[ScriptLine]:
    """Check each line of a translation against its source, as text, and give them in order.

    A row that cannot be used is `review`, and its `error` says why.

    Args:
        script: A manifest, a cue sheet with both texts, or the source's cue sheet.
        translation: The translation's cue sheet, if `script` is the source's.
        out: A file that gets a line of JSON for each line, as soon as it is checked.
        source_language: Needed for cue sheets, and for rows that name no language.
        target_language: The translation's language, in the same way.
        glossary: A file of the names and terms that the translation must use.
        fps: The frame rate of the sheets' timecodes, such as "25" or "29.97df".
        profile: A built-in profile's name, or the path of a TOML file.
        cache: Whether to read and store cached evidence.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        DubjudgeError: An argument cannot be used, or a model could not be fetched or run.
    """
    paths = [checked_path(script, "script")]
    paths += filter(None, [optional_path(translation, "translation")])
    out, glossary = optional_path(out, "out"), optional_path(glossary, "glossary")
    # As written, since "es-MX" chooses among a sheet's columns.
    languages = Languages(
        checked_language(source_language, "source_language") and source_language,
        checked_language(target_language, "target_language") and target_language,
    )
    caller, rules, evidence = current_caller(), load_profile(profile), EvidenceCache(enabled=cache)
    rows, notes = read_script(paths, languages, None if fps is None else str(fps))
    terms = _read_glossaries(glossary, rows, notes) if glossary else {}
    version, models = installed_version("dubjudge"), ",".join(m.version for m in TEXT_MODELS)
    signature = f"judge:script|dubjudge:{version}|models:{models}|profile:{rules.name}"

    def check(row: ScriptRow) -> ScriptLine:
        return check_row(row, terms.get(row.languages, ()), rules, evidence, signature)

    lines = []
    with ExitStack() as stack:
        inputs = [*paths, Path(profile), *filter(None, [glossary])]
        file = stack.enter_context(ResultsFile(out, inputs)) if out else None
        for note in notes:
            caller.say(note)
        advance = stack.enter_context(caller.working(len(rows), "line"))
        # Threads share one copy of the model, which releases the interpreter while it runs.
        pool = ThreadPoolExecutor(usable_cores())
        stack.callback(pool.shutdown, cancel_futures=True)
        for line in pool.map(check, rows):
            if file:
                file.write(json_bytes(line.model_dump_json()))
            if line.error:
                caller.say(line.error)
            lines.append(line)
            advance()
    return lines


def _read_glossaries(
    path: Path, rows: Sequence[ScriptRow], notes: list[str]
) -> dict[Languages, tuple[Term, ...]]:
    """The terms for each pair of languages, since a glossary may have a column for each."""
    terms, refusals = {}, {}
    for pair in dict.fromkeys(row.languages for row in rows if not row.error):
        try:
            terms[pair] = read_glossary(
                path, source_language=pair.source, target_language=pair.target
            )
        except InputError as error:
            refusals[pair] = error
    if refusals and not terms:
        raise next(iter(refusals.values()))
    notes += [f"No terms were checked in {x.target}. {error}" for x, error in refusals.items()]
    if len({resolve_language(x.target or "") for x in terms}) > 1 == len(set(terms.values())):
        notes.append(
            f"{printable(path.name)}: the same terms were asked of every language. To tell them "
            "apart, head its columns with languages."
        )
    return terms
