"""A message's sentences, and whether they are English."""

import re
from collections.abc import Iterator
from functools import lru_cache

from abs_otel.language.json_content import leaves, structured

# Patterns see at most this much of a sentence, which keeps all of them linear in the length of a message.
LONGEST = 480

_MARKUP = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "？": "?", "؟": "?", "*": None, "`": None})
_QUOTED = re.compile(r'"[^"\n]{1,200}"|https?://\S+')
_ABBREVIATION = re.compile(r"\b(e\.g|i\.e|etc|vs|approx|Mrs?|Ms|Dr|St)\.")
_END = re.compile(r"\n|(?<=[.!?])[ \t]+|(?<=[?!。])(?=\w)|(?<=[a-z.]\.)(?=[A-Z])")
_BULLET = re.compile(r"[\W_]{0,12}(?:\d{1,2}[.)] )?")
_WORD = re.compile(r"[^\W\d_]+")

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


def split(text: str) -> Iterator[str]:
    """Without code, markup and quotations, whose questions are not the speaker's."""
    if (data := structured(text)) is not None:
        text = "\n".join(value for _, value in leaves(data) if isinstance(value, str))
    prose = "\n".join(text.split("```")[::2]).translate(_MARKUP)
    if not _QUOTED.fullmatch(prose.strip()):
        prose = _QUOTED.sub("X", prose)
    for piece in _END.split(_ABBREVIATION.sub(r"\1", prose)):
        bullet = _BULLET.match(piece)
        sentence = " ".join(piece[bullet.end() if bullet else 0 :].split())
        if len(sentence) > LONGEST:
            sentence = f"{sentence[: LONGEST // 2]} {sentence[-LONGEST // 2 :]}"
        if sentence:
            yield sentence


@lru_cache(maxsize=50_000)
def _kind(word: str) -> tuple[bool, bool, bool, bool]:
    """English only; English too; not capitalised, as names are foreign in any language; foreign."""
    lower, plain = word.lower(), not word[0].isupper()
    foreign = plain and bool(not word.isascii() or _FOREIGN.fullmatch(word))
    return bool(_ENGLISH.fullmatch(lower)), bool(_SHARED.fullmatch(lower)), plain, foreign


def _count(text: str) -> list[int]:
    return [sum(column) for column in zip(*map(_kind, _WORD.findall(text)), strict=True)] or [0] * 4


def is_english(sentences: list[str]) -> bool:
    own, shared, plain, foreign = _count(" ".join(sentences))
    if not own:
        return not foreign and shared >= 2 and 4 * shared >= plain
    return own > foreign and 8 * (own + shared) >= plain


def is_foreign(sentence: str) -> bool:
    """Whether one sentence of an English message is in another language. Labels and lists of names are not."""
    return _count(sentence)[3] > 0 and not is_english([sentence])
