"""How a text gives a laugh, a grunt, a hush or a scream: by its name, or by its sound."""

import re

from anyascii import anyascii

from dubjudge.evidence.text.folding import fold

# Beginnings of words, folded.
EFFORT_STEMS = tuple(
    fold(stem)
    for stem in """laugh chuckl giggl sigh gasp groan grunt scream sob cries crying cough sniff
    breath panting effort moan growl shriek sneez yawn whimper wheez exhal inhal
    risa ríe suspir grito llora jade gemid gruñ quejid rire soupir hurle grogn gémi
    lacht lachen seufz schreit stöhn ächz keuch hustet ride sospir riso urlo grugn
    zucht schreeuw kreun hoest smích povzdech výkřik śmiech wzdycha krzyk смех смеётся вздох крик
    笑 ため息 溜息 泣 咳 悲鳴 うめき 尖叫 叹 嘆 웃음 한숨 비명 신음
    """.split()  # noqa: SIM905
)
# How Whisper and scripts spell efforts, in Latin letters.
_SPELLING = re.compile(
    r"ha+h*|a?(?:[hj][aeio]|kha){2,}h?|[aeou]+[rg]*h+|(.)\1{2,}|h*m+h*m*|p?s[sh]+t?|gr{2,}"
)
# Some languages spell a letter three times over, but none four.
_HELD = re.compile(r"(.)\1{3}")


def is_effort(text: str) -> bool:
    """Whether it spells nothing but efforts, as "Ha ha!" and "Argh" do."""
    return all(_SPELLING.fullmatch(fold(word)) for word in re.findall(r"\w+", anyascii(text)))


def names_effort(direction: str) -> bool:
    """As "pain grunt" does, and "door slams" does not."""
    return any(fold(word).startswith(EFFORT_STEMS) for word in re.split(r"[\s_]+", direction))


def without_held_sounds(text: str) -> str:
    """As Whisper would write a drawn-out word: "Nooooo!" becomes "No!"."""

    def shortened(word: re.Match[str]) -> str:
        is_held = _HELD.search(word[0]) and not is_effort(word[0])
        return re.sub(r"(.)\1{2,}", r"\1", word[0]) if is_held else word[0]

    return re.sub(r"[^\W\d_]+", shortened, text)
