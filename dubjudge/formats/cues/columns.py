"""What the columns of a script or a glossary hold, from their headings."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dubjudge.core.languages import without_accents
from dubjudge.formats.cues.languages import Languages, language_code, pick_language, pick_target
from dubjudge.formats.cues.parsed import SheetError
from dubjudge.formats.table import column_key

# Where a sheet has two columns for one role, the earlier name wins.
_NAMES = {
    "file": """file filename audiofile audio wav wavfile wavname soundfile filepath path asset
        assetname clip clipname datei dateiname fichier nomdefichier archivo bestand bestandsnaam
        ファイル名 文件名""",
    "id": """id cueid lineid cueno cuenumber cuenr lineno linenumber linenr loopid loopno
        loopnumber eventid stringid key cue loop take event number no nr num n numero nummer index
        boucle 番号 编号 序号""",
    "start": """start tcin in timecodein intc starttc tcstart starttimecode timecodestart starttime
        timein intime timestart begin begintime from onset anfang beginn startzeit von debut entree
        tcentree inicio entrada tcentrada inizio starttijd begintijd tcr начало 開始 开始 開始時間
        开始时间 시작 timecode tc time""",
    "end": """end tcout out timecodeout outtc endtc tcend endtimecode timecodeend endtime timeout
        outtime timeend stop finish to ende endzeit bis fin final sortie tcsortie salida tcsalida
        fim saida fine eind einde eindtijd uit tcuit конец 終了 结束 終了時間 结束时间 종료""",
    "duration": "duration dur length dauer duree duracion duracao durata duur",
    "fps": "fps framerate timecoderate tcrate",
    "character": """character charactername char role rolename speaker speakername personage rol
        karakter spreker rolle figur sprecher personnage personaje personagem personaggio postac
        персонаж роль 役名 キャラクター 話者 角色 캐릭터 speakerid who voice name names actor""",
    "target": """targettext adaptation adaptedtext adapted dubtext dubbedtext dubscript dubline
        dubdialogue translation translatedtext translated target targetterm targetline
        targetdialogue targetscript localizedtext localisedtext localized localised dub dubbed
        approved approvedterm preferred preferredterm adaptacion adaptacao adattamento bewerking
        vertaling doel doeltekst ubersetzung uebersetzung ziel zieltext synchrontext traduction
        cible traduccion destino traducao traduzione tłumaczenie перевод 翻訳 訳 译文 翻译 번역""",
    "source": """sourcetext originaltext sourcedialogue originaldialogue sourceline originalline
        sourcescript originalscript sourceterm original source src vo ov origineel bron brontekst
        quelle quelltext ausgangstext originale texteoriginal textooriginal origen oryginał
        оригинал 原文 원문""",
    "text": """text dialogue dialog dialoguetext linetext script subtitle subtitles subtitletext
        caption transcription transcript term terms tekst dialoog texte replique texto dialogo
        testo battuta begriff terme termino текст реплика セリフ 台詞 台词 대사 line content""",
    "avoid": """avoid forbidden forbiddenterm forbiddenterms donotuse dontuse banned deprecated
        wrong incorrect vermijd vermijden vermeiden verboten eviter aeviter interdit evitar""",
    "notes": """notes note comment comments remarks remark description context direction directions
        definition scene status type category opmerking opmerkingen notities anmerkung kommentar
        remarques commentaire notas""",
}
_ROLES = {
    name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}
TIME_ROLES = ("start", "end", "duration")
_TEXT_ROLES = ("text", "source", "target")
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "inseconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("frame", "frames"), "frames"),
    **dict.fromkeys(("hhmmssff", "hhmmss", "hhmmssmmm", "hhmmssms", "smpte"), "s"),
}
_MAX_HEADING_CHARACTERS = 60


@dataclass(frozen=True)
class Column:
    """`language` is the part of the heading that names one."""

    index: int
    heading: str
    role: str | None = None
    rank: int = 0
    unit: str | None = None
    language: str | None = None


def known_role(heading: str) -> tuple[str, int, str | None] | None:
    """Role, rank and unit of a heading such as "TC In" or "start_ms", or of its column key."""
    key = column_key(without_accents(heading))
    if key in _ROLES:
        return *_ROLES[key], None
    for suffix, unit in _UNITS.items():
        role, rank = _ROLES.get(key.removesuffix(suffix), ("", 0))
        if role in TIME_ROLES:
            return role, rank, unit
    return None


def name_columns(header: Sequence[str]) -> list[Column]:
    return [_column(index, heading.strip()) for index, heading in enumerate(header)]


def _column(index: int, heading: str) -> Column:
    column = Column(index, heading)
    if heading in ("#", "№"):
        return replace(column, role="id", rank=len(_ROLES))
    if not heading or len(heading) > _MAX_HEADING_CHARACTERS:
        return column
    if known := known_role(heading):
        return Column(index, heading, *known)
    # "Translation (Dutch)", "text_nl" and "English dialogue".
    for gap in re.finditer(r"[\s_(\[:/.-]+", heading):
        before, after = heading[: gap.start()], heading[gap.end() :].rstrip(")]")
        for name, language in ((before, after), (after, before)):
            if (known := known_role(name)) and _names_language(language):
                is_text = known[0] in _TEXT_ROLES
                return Column(index, heading, *known, language) if is_text else column
    if _names_language(heading):
        return replace(column, role="text", language=heading)
    return column


def _names_language(text: str) -> bool:
    # As a tag, "de_notes" is German too.
    is_tag = re.fullmatch(r"[a-z]{2,3}[-_](\w+)", text.casefold())
    is_region = not is_tag or re.fullmatch(r"[a-z]{2}|\d{3}|han[st]|latn|cyrl|latam", is_tag[1])
    return bool(is_region) and language_code(text) is not None


def best_column(columns: Sequence[Column], role: str, filled: Collection[int]) -> Column | None:
    """The likeliest column for a role; `filled` has the indices of those that are not empty."""
    rivals = [column for column in columns if column.role == role]
    rivals = [column for column in rivals if column.index in filled] or rivals[:1]
    rivals.sort(key=lambda column: column.rank)
    if len(rivals) > 1 and column_key(rivals[0].heading) == column_key(rivals[1].heading):
        raise SheetError(f"two columns are named '{rivals[0].heading}'; rename one")
    return next(iter(rivals), None)


def text_columns(
    columns: Sequence[Column], filled: Collection[int], languages: Languages
) -> tuple[Column | None, Column | None]:
    """The columns of the original's text and of the dub's."""
    texts = [column for column in columns if column.role in _TEXT_ROLES]
    unmarked = [column for column in texts if column.language is None]
    marked = [column for column in texts if column.language]

    def in_language(language: str | None, role: str) -> Column | None:
        found = [column for column in marked if column.language == language]
        return best_column(found, role, filled) or best_column(found, "text", filled)

    names = [str(column.language) for column in marked if column.role != "target"]
    source = in_language(pick_language(names, languages.source, "--source-language"), "source")
    source = source or best_column(texts, "source", filled)
    rest = [column for column in marked if column != source and column.role != "source"]
    names = [str(column.language) for column in rest]
    target = in_language(pick_language(names, languages.target, "--target-language"), "target")
    target = target or best_column(unmarked, "target", filled)
    plain = best_column(unmarked, "text", filled)
    if target is None and rest:
        stated = [str(column.language) for column in rest if column.role == "target"]
        if stated or (not plain and (source or not languages.target)):
            target = in_language(pick_target(stated or names, languages), "target")
        elif not plain and len(rest) > 1:
            pick_target(names, languages)  # refuses: none of them is the dub's
        elif plain and not languages.target:
            raise SheetError(
                f"'{plain.heading}' or '{rest[0].heading}' may be the dub; give --target-language"
            )
    # What is left over beside a translation is the original.
    others = [column for column in rest if column != target and column.role == "text"]
    if target is None:
        target, plain = plain, None
    if source is None:
        source = plain or (others[0] if len(others) == 1 and not languages.source else None)
    return source, None if target == source else target
