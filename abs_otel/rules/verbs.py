"""Whether a message asks or informs, by English grammar alone. No cue here belongs to a line of business."""

import re
from functools import lru_cache
from typing import NamedTuple

from abs_otel.rules import sentences
from abs_otel.rules.findings import MAYBE, NO, YES, Fit


class Verbs(NamedTuple):
    asks: Fit
    informs: Fit


UNKNOWN = Verbs(MAYBE, MAYBE)
_NEITHER = Verbs(NO, NO)


def _cues(pattern: str) -> re.Pattern[str]:
    """Line breaks and the indentation after them are layout; other spaces count."""
    return re.compile(re.sub(r"\n *", "", pattern))


_WH = "(?:what|which|when|where|who|whom|whose|why|how)"
_AUXILIARY = "(?:do|does|did|is|are|was|were|am|will|would|can|could|shall|should|may|might|have|has)(?:n't)?"
_SUBJECT = "(?:you|i|we|it|that|this|there|these|those|they|your|the|any|anything|everything)"
_CLAUSE = r"(?:^|[,;:(—–] ?| - )(?:(?:and|but|so|or|also|now|then|first|ok|okay|sure|just|about|around|roughly) )*"
_PREPOSITION = "(?:(?:in|on|at|for|to|from|with|by|of|under|until|till|into|during) )?"
_PLEASE = (
    "(?:please|kindly|(?:can|could|would|will|if) you(?: can| could| would)?|need you to|you(?:'ll| will) need to)"
)

_JOINED_QUESTION = _cues(rf",? (?:or|and) (?={_AUXILIARY} {_SUBJECT}\b|{_WH}\b)")
_INVERTED = _cues(rf"{_CLAUSE}{_AUXILIARY} {_SUBJECT}\b")
_WH_CLAUSE = _cues(rf"{_CLAUSE}{_PREPOSITION}{_WH}\b(?! (?:you|i|we|they|it) )")
_WH_INVERTED = _cues(
    rf"""{_CLAUSE}{_PREPOSITION}{_WH}(?:(?: (?!you |i |we )[\w']+){{0,4}} {_AUXILIARY} (?:you|i|we)\b
    |(?:'s| is| are) your\b)"""
)
_WH_LAST = _cues(rf"\b(?:{_WH}|(?:what|which|how many|how much) \w+)\?")
_RELATIVE = _cues(r", (?:\w+ )?(?:which|who|where|when) (?:is|are|was|has|have|will|would|can|\w+s)\b(?! you\b)")
_SUGGESTION = _cues(
    rf"""\b(?:(?:what|how) about|what if|why (?:not|don't)|what (?:do|would) you (?:think|say|reckon)|what say
    |(?:how|what)\b.*\b(?:sounds?|looks?|seems?|suits?|grabs?)(?: to you| for you)?\W*$
    |how (?:do|would) you (?:like|feel)(?! to| me| it| them)|how(?:'s| is| are| does)\b
    |your (?:opinion|thoughts?|views?|take)|like (?:me )?to (?:proceed|continue|do next)|like (?:me )?to do\W*$
    |which (?:of (?:these|those|the \w+) )?options?\b|which (?:do|would) you prefer|{_WH} you(?:'d| would) prefer)"""
)
_REQUEST = _cues(
    rf"""(?:\b{_PLEASE}(?: please| kindly| also| just| first)* |{_CLAUSE})
    (?:(?:provide|specify|supply|give me|give us|send me|send us)\b
    |(?:share|enter|state|type|send|spell|repeat|describe|name) (?:your|the|me|with me|a|an|any)\b
    |(?:tell|let|remind) (?:me|us)(?: know)?(?: a bit| a little)?(?:,? {_PREPOSITION}{_WH}\b
    | (?:your|the|a|more|about)\b|:))
    |\b{_PLEASE}(?: please| also)* (?:clarify|confirm|verify|indicate|explain) {_WH}\b
    |\b{_PLEASE}(?: please| also)* (?:confirm|verify) (?:your|the) (?:[a-z]+ ){{0,2}}
    (?:name|e-?mail|address|id|number|code|date|identity|reason)(?: (?:and|or|so|for me|please)\b[^\d:]*)?[.?]?$
    |\b(?:i|we)(?:'ll|'d| will| would| do)?(?: just| also| first| still| only)? (?:need|require)
     (?:your (?!confirmation\W*$|confirmation (?:to|before)|explicit|approval|permission|consent|go-ahead)
    |to know|the following|(?:some|a few|a bit|a little|more)(?: more| additional)? (?:information|details))
    |\b(?:may|can|could|might) (?:i|we)(?: please)? (?:have|get(?! you\b| that| this| it\b)|know|ask|take) """
)
_HAS_IT = _cues(
    rf"""{_CLAUSE}(?:do you (?:happen to )?(?:know|remember|recall) (?:{_WH}|your|the)\b
    |do you (?:happen to )?have (?:your|the|an?|any)\b(?!.*\b(?:questions?|concerns?|interest|moment|minute)\b)
    |(?:is|are) there (?:an?|any) (?:particular|specific|certain|preferred)\b|any prefer)
    |^(?:and )?your(?: [a-z]+){{1,3}}(?:, please)?\?"""
)
_MAY_REQUEST = _cues(
    rf"""\b(?:please|kindly|confirm|verify|let (?:me|us) know|tell (?:me|us)|need you to
    |(?:if|once|when) you (?:can |could )?(?:provide|give|share|send)|(?:i|we)(?:'ll|'d| will| would)?(?: \w+)? (?:need|require)
    |(?:like|want) to know|wondering
    |you(?:'ll| will)? (?:need|have) to (?:provide|give|tell|send|share)|(?:is|are) (?:required|needed)|would help)\b
    |{_CLAUSE}(?:choose|select|pick|reply|respond|enter|upload|attach|send|share|give|say|type|check|try)\b
    |^{_PREPOSITION}(?:what|which|where|how)\b(?! an? )"""
)
_WAIT = _cues(r"^(?:please )?(?:hold|wait|bear with|stand by|(?:give me |just |one )(?:a )?(?:moment|second|minute))\b")
_NOT_A_REQUEST = _cues(
    r"""\bplease (?:note|be aware|allow|accept|keep in mind|enjoy|have a)\b|\b(?:i|we) can (?:confirm|verify)\b
    |\b(?:let me|i'll|i will) (?:\w+ )?(?:confirm|verify)\b"""
)
_CLOSER = _cues(
    r"""\b(?:(?:any|some) ?thing (?:else|more|further)|what (?:else|more|other \w+ can)|what(?:'s| is)? next
    |(?:any|some) (?:more|other|further|additional)
     (?:questions?|help|assistance|concerns?|requests?|things?|way|tasks?|needs?)
    |(?:more|other|further|additional) (?:questions|help|assistance|support)
    |(?:help|assist)(?: you)? (?:any )?(?:further|more)
    |(?:that|this|it)(?: will| would)?(?: be)? (?:all|everything)(?: for \w+| you need(?:ed)?(?: \w+)?)?\W*$
    |(?:is|will) that (?:be )?it\b|you (?:have|need) any (?:questions|help|assistance)|(?:need|want) anything\W*$
    |(?:feel free|hesitate) to (?:ask|reach|contact|get in|let)
    |(?:how|what) (?:else )?(?:can|may|could|might) (?:i|we) (?:\w+ )?(?:help|assist|do for you|be of)
    |how (?:i|we) (?:can|may) (?:help|assist)|what brings you|how are you(?: doing)?(?: today)?\W*$
    |(?:can|may) i (?:still )?(?:help|assist)(?: you)?(?: today| with anything)?\W*$
    |what (?:do you need|would you like) (?:help|assistance) with)"""
)
_PLEASANTRY = _cues(
    r"""(?:(?:oh|ok|okay|alright|all right|sure|great|perfect|excellent|wonderful|awesome|cool
    |fine|good|well|yes|and|then|so)\b\W*)*
    (?:$|(?:hi|hello|hey|greetings|welcome|good (?:morning|afternoon|evening|night|day|luck|bye))\b
    |(?:good-?)?bye|farewell|cheers|see you|take care|safe \w+|bon \w+|all the best|best (?:wishes|regards|of luck)
    |(?:many )?thanks?\b|(?:i |we )?(?:do )?(?:hope|wish|appreciate)|wishing|(?:please )?enjoy
    |(?:please )?have (?:an? |yourself |fun|\w+ (?:day|time|one))|(?:you're|you are|your|ur) (?:\w+ ){0,2}welcome
    |(?:no|not a) (?:problem|worries|trouble)|any ?time\W*$|of course\W*$|certainly\W*$|absolutely\W*$|got it\W*$
    |(?:(?:it's|it is|it was|it's been|it has been) )?(?:always )?(?:my|a|our|with) pleasure
    |(?:(?:i'm|i am|i was|we're|we are) )?(?:always |so |very )?(?:glad|happy|pleased)
     (?:to (?:help|assist|be|have|hear|serve)|i |we |you |that i )
    |(?:i'm|i am) (?:always )?here (?:to help|for you|if)|(?:sounds|very) (?:good|great|well)\W*$|happy \w+\W*$)"""
)
_NOT_NEWS = _cues(
    r"""(?:(?:ok|okay|alright|sure|great|first|now|next|then|so|and|yes|of course|certainly|absolutely)\W+)*
    (?:let me|let's|let us|(?:i|we)(?:'ll| will| shall|'m going to| am going to|'d be| would be)
    |(?:i|we) can(?: \w+ly)? (?:help|assist|do that|check|look)|i understand|i see\W*$|(?:i'm|i am) (?:checking|looking)
    |(?:(?:i'm|i am|we're|we are) )?(?:\w+ )?sorry (?:to hear|about|for)|(?:i|we) apologi[sz]e for)"""
)
_SECOND_CLAUSE = _cues(r"[,;:—–] ?| - | (?:and|but) (?=(?:i|we|you|your|it|the|there)\b)")


def of(text: str) -> Verbs:
    # A live conversation is judged again on every change. Long messages are rare, and would fill the cache.
    return _remembered(text) if len(text) <= 2000 else _read(text)


def _read(text: str) -> Verbs:
    found = list(sentences.split(text))
    each = [UNKNOWN if sentences.is_foreign(sentence) else _sentence(sentence.lower()) for sentence in found]
    asks = max((verbs.asks for verbs in each), default=NO)
    informs = max((verbs.informs for verbs in each), default=MAYBE if text.strip() else NO)
    if (asks, informs) == _NEITHER or sentences.is_english(found):
        return Verbs(asks, informs)
    return UNKNOWN


_remembered = lru_cache(maxsize=8192)(_read)


def _sentence(sentence: str) -> Verbs:
    marked = "?" in sentence
    parts = _JOINED_QUESTION.split(sentence) if marked else [sentence]
    asks = max(_asks(part.rstrip("?") + "?" * marked, marked) for part in parts)
    if asks == NO:
        return Verbs(NO, _informs(sentence))
    # "It has shipped, shall I send the link?" states something too, but so does a request for confirmation.
    return Verbs(asks, MAYBE)


def _asks(sentence: str, marked: bool) -> Fit:
    closer = _CLOSER.search(sentence)
    request = _REQUEST.search(sentence)
    wh = _WH_INVERTED.search(sentence) or (marked and (_wh_clause(sentence) or _WH_LAST.search(sentence)))
    if closer:
        # "Please provide the date and any other questions" is still a request.
        return MAYBE if request and request.end() + 12 < closer.start() else NO
    if _WAIT.match(sentence) and not marked:
        return NO
    if request or wh or (marked and _HAS_IT.search(sentence)):
        return MAYBE if _SUGGESTION.search(sentence) else YES
    if marked or (_INVERTED.search(sentence) and not _PLEASANTRY.match(sentence)):
        return MAYBE
    return MAYBE if _MAY_REQUEST.search(_NOT_A_REQUEST.sub("", sentence)) else NO


def _wh_clause(sentence: str) -> bool:
    """A clause that opens with a wh-word, unless it only describes something: "…, which is blue, right?"."""
    found = _WH_CLAUSE.search(sentence)
    return bool(found and (found.start() < 16 or not _RELATIVE.match(sentence, found.start())))


def _informs(sentence: str) -> Fit:
    if _CLOSER.search(sentence):
        return MAYBE if _states(_SECOND_CLAUSE.split(sentence)[0]) == YES and not _is_offer(sentence) else NO
    if not _PLEASANTRY.match(sentence):
        return _states(sentence)
    # "Thanks, it has shipped": the news follows the pleasantry. A name alone is no news.
    rest = [clause for clause in _SECOND_CLAUSE.split(sentence)[1:] if not _PLEASANTRY.match(clause)]
    return max((_states(clause) for clause in rest if " " in clause.strip()), default=NO)


def _is_offer(sentence: str) -> bool:
    first = _SECOND_CLAUSE.split(sentence)[0]
    return (
        "?" in sentence
        or first.startswith(("if ", "should "))
        or bool(_CLOSER.search(first) or _PLEASANTRY.match(first))
    )


def _states(clause: str) -> Fit:
    return YES if len(clause.split()) >= 3 and not (_NOT_NEWS.match(clause) or _WAIT.match(clause)) else MAYBE
