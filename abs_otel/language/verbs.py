"""Whether a message asks or informs: certainly, possibly or not."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from abs_otel.language import english_grammar as grammar
from abs_otel.language import sentences
from abs_otel.language.certainty import MAYBE, NO, YES, Certainty

# Longer messages are rare, and would fill the cache.
_LONG = 2000


def asks(text: str) -> Certainty:
    return _remembered(text, _sentence_asks) if len(text) <= _LONG else _read(text, _sentence_asks)


def awaits_answer(text: str) -> bool:
    """An offer of more help does not. In another language than English, any question does."""
    return asks(text) >= MAYBE and (sentences.is_english(sentences.prose(text)) or any(map(text.count, "?？؟")))


def informs(text: str) -> Certainty:
    return _remembered(text, _sentence_informs) if len(text) <= _LONG else _read(text, _sentence_informs)


def _read(text: str, verb: Callable[[str], Certainty]) -> Certainty:
    if sentences.is_english(prose := sentences.prose(text)):
        # A question mostly comes last, and news first.
        return _best(sentences.split(prose, backwards=verb is _sentence_asks), verb)
    found = list(sentences.split(prose))
    # A word or two that the cues know as a pleasantry have no other grammar to show their language by.
    brief = sum(sentence.count(" ") for sentence in found) < 3 and (found or not text.strip())
    return NO if brief and not (_best(found, _sentence_asks) or _best(found, _sentence_informs)) else MAYBE


_remembered = lru_cache(maxsize=8192)(_read)


def _best(found: Iterable[str], verb: Callable[[str], Certainty]) -> Certainty:
    best = NO
    for sentence in found:
        # In another language it may be anything, which need not be asked if the answer is MAYBE either way.
        if (own := verb(sentence.lower())) == YES:
            if not sentences.is_foreign(sentence):
                return YES
            best = MAYBE
        elif best == NO and (own == MAYBE or sentences.is_foreign(sentence)):
            best = MAYBE
    return best


def _sentence_asks(sentence: str) -> Certainty:
    marked = "?" in sentence
    parts = grammar.JOINED_QUESTION.split(sentence) if marked else [sentence]
    return max(_asks(part.rstrip("?") + "?" * marked, marked) for part in parts)


def _sentence_informs(sentence: str) -> Certainty:
    # "It has shipped, shall I send the link?" states something too, but so does a request for confirmation.
    return MAYBE if _sentence_asks(sentence) else _informs(sentence)


def _asks(sentence: str, marked: bool) -> Certainty:
    closer = _closer(sentence)
    request = grammar.REQUEST.search(sentence)
    wh = grammar.WH_INVERTED.search(sentence) or (
        (_wh_clause(sentence) or grammar.WH_LAST.search(sentence)) if marked else None
    )
    if closer:
        # A closer's words may end a real question: "Is it blue, green or something else?"
        before = sentence[: closer.start()]
        listed = marked and before.endswith(" or ") and before.count(" ") > 3
        asked = any(cue and cue.end() + 4 < closer.start() for cue in (request, wh))
        return MAYBE if listed or asked else NO
    if grammar.WAIT.match(sentence) and not marked:
        return NO
    if request or wh or (marked and grammar.WANTS_A_VALUE.search(sentence)):
        return MAYBE if grammar.NOT_FOR_INFORMATION.search(sentence) else YES
    if marked or grammar.INVERTED.search(sentence):
        return MAYBE
    return MAYBE if grammar.MAY_REQUEST.search(grammar.NOT_A_REQUEST.sub("", sentence)) else NO


def _closer(sentence: str) -> re.Match[str] | None:
    """Only a question or an offer: "I could not find anything else" is news."""
    found = grammar.CLOSER.search(sentence)
    return found if found and (grammar.OFFER.search(sentence) or grammar.INVERTED.search(sentence)) else None


def _wh_clause(sentence: str) -> re.Match[str] | None:
    """A clause that opens with a wh-word, unless it only describes something: "…, which is blue, right?"."""
    found = grammar.WH_CLAUSE.search(sentence)
    return found if found and (found.start() < 16 or not grammar.RELATIVE.match(sentence, found.start())) else None


def _informs(sentence: str) -> Certainty:
    clauses = grammar.CLAUSE_BREAK.split(sentence)
    if _closer(sentence):
        # "It failed, can I help with anything else?"
        rest = [
            c for c in clauses if not (grammar.OFFER.search(c) or grammar.CLOSER.search(c) or grammar.INVERTED.match(c))
        ]
        return min(MAYBE, _news(rest))
    if grammar.PLEASANTRY.match(sentence):
        return max(_news(clauses), MAYBE if grammar.RUN_ON.match(sentence) else NO)
    return _states(sentence)


def _news(clauses: list[str]) -> Certainty:
    """News may follow a pleasantry, as in "Thanks, it has shipped". A name alone is none."""
    return max((_states(c) for c in clauses if " " in c.strip() and not grammar.PLEASANTRY.match(c)), default=NO)


def _states(clause: str) -> Certainty:
    return (
        YES
        if len(clause.split()) >= 3 and not (grammar.NOT_NEWS.match(clause) or grammar.WAIT.match(clause))
        else MAYBE
    )
