"""A message's sentences, and whether they are English."""

import re
from collections.abc import Iterator

from abs_otel.language.json_content import leaves, structured

# Patterns see at most this much of a sentence, which keeps all of them linear in the length of a message.
LONGEST = 480

_MARKUP = {"’": "'", "‘": "'", "“": '"', "”": '"', "？": "?", "؟": "?", "*": "", "`": ""}
_QUOTED = re.compile(r'"[^"\n]{1,200}"|https?://\S+')
# Both start with the mark itself, which is searched for much faster than a look behind.
_ABBREVIATED = ("e.g", "i.e", "etc", "vs", "approx", "Mr", "Mrs", "Ms", "Dr", "St")
_ABBREVIATION = re.compile(r"\.(?:{})".format("|".join(rf"(?<=\b{re.escape(each)}\.)" for each in _ABBREVIATED)))
_END = re.compile(r"[.!?。](?:(?<!。)[ \t]+|(?<!\.)(?=\w)|(?<=[a-z.]\.)(?=[A-Z]))")
_BULLET = re.compile(r"[\W_]{0,12}(?:\d{1,2}[.)] )?")
_WORD = re.compile(r"[^\W\d_]+")
_ONLY_LETTERS = bytes(byte if chr(byte).isalpha() else 32 for byte in range(256))
_MOST_WORDS = 50_000
_BITS = 32  # of each count in a sum of `_Kinds`

_ENGLISH = re.compile(
    r"the|and|you|your|yours|it|its|that|this|these|those|there|here|they|their|them|she|his|our|are|were|been|has|have"
    r"|had|does|did|can|cannot|could|would|should|shall|may|must|not|with|from|about|what|which|when|where|who|why|how"
    r"|if|but|any|all|some|else|now|just|please|sorry|thanks?|yes|sure|let|need|like|help|found|done|sent|one|ll|ve"
    r"|got|get|only|today|tomorrow|enjoy|good|great|day|bye|welcome|take|see|glad|happy|pleasure|[a-z]{3,}(?<!ust)ed"
)
# English has these, but so do its neighbours.
_SHARED = re.compile("a|i|is|in|on|at|to|of|for|was|will|we|be|do|no|me|my|an|as|by|or|so|am|he")
_FOREIGN = re.compile(
    "el|la|los|las|de|del|que|por|para|su|es|un|una|con|le|les|des|du|est|et|vous|votre|je|der|die|das|und|sie|ist|ich"
    "|nicht|en|te|naar|zijn|ni|da|na|se|ett|ikke|ditt|ang|ng|dan|anda"
    "|het|een|uw|van|ik|niet|il|di|che|non|não|seu|sua|um|uma|og|jeg|er|din|mig|och|att|jag|är|jest|nie|się|yang"
)


def prose(text: str) -> str:
    """Without code, markup and quotations, whose questions are not the speaker's."""
    if (data := structured(text)) is not None:
        text = "\n".join(value for _, value in leaves(data) if isinstance(value, str))
    text = "\n".join(text.split("```")[::2])
    for mark, plain in _MARKUP.items():
        text = text.replace(mark, plain)
    return _QUOTED.sub("X", text) if ('"' in text or "://" in text) and not _QUOTED.fullmatch(text.strip()) else text


def split(prose: str, *, backwards: bool = False) -> Iterator[str]:
    """A line is split only when the caller gets to it."""
    step = -1 if backwards else 1
    for line in prose.split("\n")[::step]:
        for piece in _END.sub(_end_line, _ABBREVIATION.sub("", line)).split("\n")[::step] if line else ():
            bullet = _BULLET.match(piece)
            sentence = " ".join(piece[bullet.end() if bullet else 0 :].split())
            if len(sentence) > LONGEST:
                sentence = f"{sentence[: LONGEST // 2]} {sentence[-LONGEST // 2 :]}"
            if sentence:
                yield sentence


def _end_line(end: re.Match[str]) -> str:
    return end[0][0] + "\n"


class _Kinds(dict[str, int]):
    """For a word, four counts in one number, so that adding up a text's runs no Python."""

    def __missing__(self, word: str) -> int:
        # Capitalised words are left out: names are foreign in any language.
        lower, plain = word.lower(), not word[0].isupper()
        foreign = plain and (not word.isascii() or _FOREIGN.fullmatch(word))
        counts = _ENGLISH.fullmatch(lower), _SHARED.fullmatch(lower), plain, foreign
        kinds = sum(bool(count) << _BITS * place for place, count in enumerate(counts))
        if len(self) > _MOST_WORDS:
            self.clear()
        if len(word) < _BITS:
            self[word] = kinds
        return kinds


_kinds = _Kinds().__getitem__


def _count(text: str) -> list[int]:
    """The words that only English has, that it shares, that are not capitalised, and that are foreign."""
    text = text.replace("—", " ").replace("–", " ")  # often all that is not ASCII
    words = text.encode().translate(_ONLY_LETTERS).decode().split() if text.isascii() else _WORD.findall(text)
    total = sum(map(_kinds, words))
    return [total >> _BITS * place & (1 << _BITS) - 1 for place in range(4)]


def is_english(prose: str) -> bool:
    own, shared, plain, foreign = _count(prose)
    if not own:
        return not foreign and shared >= 2 and 4 * shared >= plain
    return own > foreign and 8 * (own + shared) >= plain


def is_foreign(sentence: str) -> bool:
    """Whether one sentence of an English message is in another language. Labels and lists of names are not."""
    return _count(sentence)[3] > 0 and not is_english(sentence)
