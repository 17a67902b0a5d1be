"""Text that is not Unicode: it is detected, named in a note, and can be named by the user."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import dubjudge
from dubjudge import InputError
from dubjudge.cli.main import run
from dubjudge.formats.encodings import reading_text
from dubjudge.formats.glossary import read_glossary
from dubjudge.formats.manifest import read_manifest
from tests.inputs.test_cues import read, srt, ttml

LINES = [
    ("cp1252", "es", "¿Por qué no me dejaste las llaves, señor?"),
    ("cp1250", "cs", "Už musíme jít. Kde jsi nechal klíč?"),
    ("cp1250", "pl", "Dziękuję. Gdzie zostawiłeś klucze?"),
    ("cp1251", "ru", "Где ты оставил ключи?"),
    ("cp1253", "el", "Πού άφησες τα κλειδιά;"),
    ("cp1254", "tr", "Teşekkürler. Anahtarları nereye bıraktın?"),
    ("cp1255", "he", "איפה השארת את המפתחות?"),
    ("cp1256", "ar", "أين تركت المفاتيح؟"),
    ("cp932", "ja", "鍵はどこに置いたの？"),
    ("gb18030", "zh", "你把钥匙放在哪里了？"),
    ("big5hkscs", "zh", "你把鑰匙放在哪裡了？"),
    ("cp949", "ko", "열쇠를 어디에 뒀어?"),
    *((name, "cs", "Kde jsi nechal klíč?") for name in ("utf-8", "utf-16", "utf-16-le", "utf-32")),
]


@pytest.fixture
def save(tmp_path):
    def write(text, encoding, name="file.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def manifest(line):
    return f'reference,a,target_text\nr,a,"{line}"\n'


@pytest.mark.parametrize(("encoding", "language", "line"), LINES)
def test_one_line_is_enough_and_the_note_names_its_encoding(encoding, language, line, save, caplog):
    glossary = save(f'source,target\nkey,"{line}"\n', encoding)
    assert read_glossary(glossary, target_language=language)[0].target == line
    assert read(save(srt((1, 2, line)), encoding), languages=("en", language)).cues[0].text == line
    assert read_manifest(save(manifest(line), encoding))[0].target_text == line

    note = f"file.csv: it is not Unicode, and was read as {encoding}."
    assert caplog.text.count(note) == (0 if encoding.startswith("utf") else 3)


@pytest.mark.parametrize(
    ("encoding", "language", "term"),
    [
        ("cp1250", "cs", "klíč"),
        ("cp1252", "fr", "forêt"),
        ("cp1252", "it", "virtù"),
        ("cp1252", "en", "don’t"),
        ("cp1257", "lt", "raktų ryšulys"),
    ],
)
def test_the_language_settles_a_single_word(encoding, language, term, save):
    glossary = save(f"source,target\nkey,{term}\n", encoding)
    assert read_glossary(glossary, target_language=language)[0].target == term


@pytest.mark.parametrize("line", ["Café", "forêt", "piñata", "Hélène", "It costs £5."])
def test_with_no_language_a_few_accents_are_western(line, save):
    assert read_manifest(save(manifest(line), "cp1252"))[0].target_text == line


@pytest.mark.parametrize(("encoding", "term"), [("cp1252", "don’t"), ("cp1250", "klíč")])
def test_a_word_of_either_language_is_read(encoding, term, save):
    glossary = save(f"source,target\nkey,{term}\n", encoding)
    assert read_glossary(glossary, source_language="en", target_language="cs")[0].target == term


@pytest.mark.parametrize("named", [None, "cp1250"])
@pytest.mark.parametrize("stray", [b"\x92", b"\xe9"])
@pytest.mark.parametrize("line", ["café", "don’t", *(line for _, _, line in LINES[:12])])
def test_a_stray_byte_does_not_turn_utf8_into_a_code_page(line, stray, named, tmp_path):
    (path := tmp_path / "file.csv").write_bytes(manifest(line).encode() + b"r,a,it%bs\n" % stray)
    with reading_text(named), pytest.raises(InputError, match=r"line 3: not text in utf-8.*retype"):
        read_manifest(path)


@pytest.mark.parametrize("line", ["„groß“", "«CAFÉ»", "“IRMÃ”"])
def test_western_text_that_fits_utf8_by_chance_is_read(line, save):
    assert read_manifest(save(manifest(line), "cp1252"))[0].target_text == line


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_tiny_file_needs_no_byte_order_mark(encoding, save):
    assert read_glossary(save("Zoë\a\n", encoding))[0].target == "Zoë"


def test_a_short_file_with_controls_is_still_text(save):
    path = save(manifest("\x1b[1mSí, señor\x1b[0m") + "\x1a", "cp1252")
    assert read_manifest(path)[0].target_text == "Sí, señor"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_the_first_accent_may_come_late(encoding, save):
    text = manifest("Hi") + "r,a,Nothing but ASCII for a long while\n" * 6000 + "r,a,Где ты был?\n"
    assert read_manifest(save(text, encoding))[-1].target_text == "Где ты был?"


def test_a_named_encoding_is_for_the_files_that_are_not_unicode(save, caplog):
    with reading_text("Mac Roman"):
        for encoding in ("mac_roman", "mac_roman", "utf-8", "utf-16"):
            assert (
                read_manifest(save(manifest("Sí, señor"), encoding))[0].target_text == "Sí, señor"
            )
    assert len(caplog.messages) == 1
    assert "read as mac-roman" in caplog.text


def test_a_named_encoding_stays_within_its_call(save):
    path = save(manifest("¿Qué, señor?"), "cp1252")
    with reading_text("cp1251"), ThreadPoolExecutor() as pool:
        assert pool.submit(read_manifest, path).result()[0].target_text == "¿Qué, señor?"
    assert read_manifest(path)[0].target_text == "¿Qué, señor?"


@pytest.mark.parametrize("name", ["klingon", "hex", "", "a\0", 1250])
def test_a_bad_name_is_refused(name, save):
    with pytest.raises(InputError, match="is not an encoding"):
        dubjudge.batch(save(manifest("Hi"), "utf-8"), encoding=name)


@pytest.mark.parametrize(
    "call",
    [
        lambda path, **more: dubjudge.batch(path, **more),
        lambda path, **more: dubjudge.rate("quality", path, **more),
        lambda path, **more: dubjudge.check_script(path, **more),
        lambda path, **more: dubjudge.rank(path, **more),
        lambda path, **more: dubjudge.bench(path, **more),
        lambda path, **more: dubjudge.calibrate(path, out=path.with_name("o"), **more),
        lambda path, **more: dubjudge.audit_season(path, out=path.with_name("o"), **more),
        lambda path, **more: dubjudge.audit("a", "b", glossary=path, out="o", **more),
    ],
)
def test_a_file_that_does_not_fit_the_name_is_refused(call, save):
    with pytest.raises(InputError, match=r"file\.csv, line 2: not text in utf-8"):
        call(save(manifest("¿Qué?"), "cp1252"), encoding="UTF8")


def test_the_flag(save, tmp_path, caplog):
    path = save("id,reference,a\nseñor,,a\n", "mac_roman")
    assert run(["batch", str(path), "--out", str(tmp_path / "o"), "--encoding", "mac_roman"]) == 3
    assert json.loads((tmp_path / "o").read_bytes())["id"] == "señor"
    assert caplog.text.count("read as mac-roman") == 1


@pytest.mark.parametrize(
    ("declared", "encoding", "line"),
    [
        ("UTF-8", "utf-8", "klíč"),
        ("UTF-16", "utf-16", "klíč"),
        ("utf-16-be", "utf-16-be", "klíč"),
        ("windows-1250", "cp1250", "klíč"),
        ("macintosh", "mac_roman", "señor"),
        ("Shift_JIS", "cp932", "鍵"),
        ("ISO-8859-1", "cp1252", "“señor”"),
        # An editor saved these again, and left the declaration.
        ("ISO-8859-1", "utf-8", "klíč"),
        ("UTF-16", "utf-8-sig", "klíč"),
        ("UTF-8", "utf-16", "klíč"),
        ("UTF-8", "cp1252", "¿Qué, señor?"),
    ],
)
@pytest.mark.parametrize("before", ["", "\n"])
def test_xml(declared, encoding, line, before, save):
    body = ttml(f'<div><p begin="1s" end="2s">{line}</p></div>')
    path = save(f'{before}<?xml version="1.0" encoding="{declared}"?>\n{body}', encoding)
    assert read(path).cues[0].text == line
