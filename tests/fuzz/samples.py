"""A small, valid file of each text format, with as many of its features as fit."""

import json

CUES = {
    "a.srt": """1
00:00:01,000 --> 00:00:02,500 X1:1
ANA: <i>Hola,</i> {\\an8}señor.

2
00:00:03,000 --> 00:00:04,000
- BEN: ¿Qué?
- ANA: Nada.
""",
    "a.vtt": """WEBVTT
X-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000

NOTE a remark

one
00:01.000 --> 00:02.500 align:start
<v Ana>Hola &amp; <00:01.500>adiós &#233;

00:00:03.000 --> 00:00:04.000
<v.loud Ben>Nada.</v>
""",
    "a.ass": """[Script Info]
ScriptType: v4.00+
Timer: 100.0000

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.50,Default,Ana,0,0,0,,{\\i1}Hola,\\Nseñor.
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\\p1}m 0 0 l 1 1{\\p0}
Comment: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,Nada
""",
    "a.ttml": """<?xml version="1.0" encoding="utf-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:p="http://www.w3.org/ns/ttml#parameter"
 xmlns:m="http://www.w3.org/ns/ttml#metadata" xml:lang="es" p:timeBase="media" p:frameRate="30"
 p:frameRateMultiplier="1000 1001" p:subFrameRate="2" p:tickRate="1000" p:dropMode="nonDrop">
<head><metadata><m:agent xml:id="c"><m:name>Ana</m:name></m:agent></metadata></head>
<body><div begin="1s" timeContainer="seq">
<p xml:id="n1" begin="00:00:01:10.1" dur="1500t" m:agent="c">Hola<br/><span>señor</span></p>
<p begin="30f" end="2.5s">Nada</p></div></body></tt>
""",
    "dapt.xml": """<tt xmlns:d="dapt" xml:lang="es" d:scriptType="asRecorded" d:langSrc="en">
<body d:represents="audio.dialogue"><div xml:id="a" begin="1s" end="2s"><p xml:lang="en">Hi</p>
<p>Hola <span d:represents="audio.nonDialogueSounds">tos</span></p></div>
<div xml:id="b" begin="3s" end="4s" d:represents="visual.text"><p>Fin</p></div></body></tt>
""",
    "ruby.srt": "1\n00:00:01,000 --> 00:00:02,000\n<ruby>宇宙<rt>そら</rt></ruby>｜今《いま》\n",
    "a.csv": """Frame rate: 25
Start: 10:00:00:00

No;TC In;TC Out;Character;English;Spanish
1;10:00:01:00;10:00:02:12;Ana;"Hello; sir";Hola
2;10:00:03:00;10:00:04:00;Ben;Nothing;Nada
""",
    "b.csv": "id,start_ms,duration,text,fps\n1,1000,1.5,Hola,25\n2,3000,0:01.0,Nada,25\n",
}
GLOSSARY = "source,target,avoid\nkeys,llaves,claves; teclas\nAna,Ana,\n"
SEASON = "id,source,dub,cues,fps,start,dub_channel\nep1,a.wav,b.wav,a.srt,25,10:00:00:00,1\n"
LABELLED_CSV = """id,reference,a,b,synced,label_timing,label_overall,spans
1,r.wav,a.wav,b.wav,yes,A;B;A,tie,[]
2,r.wav,a.wav,b.wav,no,B,B,
"""
SYSTEMS_CSV = "id,reference,system,audio\n1,r.wav,one,a.wav\n1,r.wav,two,b.wav\n"
QUALISPEECH = """id,Overall quality,Speed,Noise Description,Distortion description,Unnatural pause
a.wav,4,3,hum from 0.5-2s,between 1 and 3 s,"from 1,5 to 2"
"""
PROFILE = """extends = "dub"
[findings]
click = "ignore"
flat = { at_least = "minor", at_most = "major" }
[weights]
timing = 2.5
[programme]
max_late_s = 0.3
loudness = "ebu-r128"
"""
SETTINGS = 'steps = 10\nlearning_rate = 1e-4\naudio = "encoder"\nhints = false\nlora_rank = 4\n'
SCRIPT = "Son 21,50 € (ríe) a las 10:30, el 3º de 1999; -5% de 1.000.000 o 二十一人 y twenty-one."


def _lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


_TURNS = [{"role": "user", "audio": "a.wav", "text": "Hi"}, {"role": "assistant", "audio": "b.wav"}]
_SPANS = [{"candidate": "a", "kind": "click", "start_s": 1.5, "end_s": 1.6}]
LABELLED = _lines(
    {"id": "1", "reference": "r.wav", "a": "a.wav", "b": "b.wav", "target_text": ["Sí", "No"]}
    | {"synced": True, "labels": {"timing": ["A", "B", "A"], "overall": "B"}, "spans": _SPANS}
    | {"group": "g", "fault": "click", "label_source": "construction"}
)
SYSTEMS = _lines({"id": "1", "reference": "r.wav", "takes": {"one": "a.wav", "two": "b.wav"}})
DIALOGUES = _lines({"id": "1", "chosen": _TURNS, "rejected": _TURNS, "category": "wild"})
RATED = _lines(
    {"id": "1", "audio": "a.wav", "mos": 3.5, "scores": {"noise": [4, 5]}, "spans": _SPANS}
    | {"gates": {"content": "yes"}, "corpus": "c", "split": "test", "language": "en"},
    {"id": "2", "a": "a.wav", "b": "b.wav", "winner": ["a", "a", "b"], "text": "Hi"},
)
SPEECHJUDGE = _lines(
    {"index": 1, "audioA": "a.wav", "audioB": "b.wav", "target_text": "Hi"}
    | {"naturalness_annotation": ["A+1", "B+2", "A+2"], "language_setting": "en2zh"}
)
DRAME = _lines(
    {"id": "1", "wav_path": "a.wav", "question": "A pirate", "language": "en"}
    | {"annotations": [{"content_pass": True, "audio_quality": 4, "human_likeness": 3}]}
)
