"""Whether the user has just agreed to what the agent put to them.

NO pages a person and YES lets a call through, so each needs a cue of its own and no sign of the opposite.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from abs_otel.language import confirmation_cues as cue
from abs_otel.language import english_grammar as grammar
from abs_otel.language import sentences, verbs
from abs_otel.language.certainty import MAYBE, NO, YES, Certainty

LOOKS_BACK = 6
"""How many of a chat's last messages are read."""

# A longer reply has room for other subjects, so a cue in it need not be about the proposal.
_BRIEF = 200
_WORD = re.compile(r"[^\W\d_]+(?:'\w+)?")
_CLAUSE = re.compile(r"(?:[\w'$#]+| (?!- )|(?<=\w)[-.](?=\w))+\??")


def confirmation(messages: Sequence[tuple[str, str]]) -> Certainty:
    """`messages` are (actor, text), up to and including the user's last."""
    recent = messages[-LOOKS_BACK:]
    if not recent:
        return NO
    if recent[-1][0] != "user":
        return MAYBE
    turns = ["\n".join(text for _, text in run) for _, run in groupby(recent, key=lambda message: message[0])]
    written = list(sentences.split(sentences.prose(turns[-1].translate(cue.EMOJI))))
    if len(turns) == 1:
        return NO if len(recent) < LOOKS_BACK else MAYBE
    agent, earlier = turns[-2], turns[-4::-2]
    said = _plain(agent)
    reply = cue.HARMLESS.sub("", "\n".join(written).lower())
    reply = cue.SHRUG.sub("ok", cue.RUN_ON.sub(r"\1, ", reply))
    clauses = [clause for found in _CLAUSE.findall(reply) if (clause := found.strip())]
    if _agrees(reply, clauses, said) and _proposed(reply, said, earlier):
        return MAYBE if sentences.is_foreign(written[0]) else YES
    if _objects(reply, clauses, agent, said):
        # "No" to a later question leaves an earlier agreement standing.
        certain = _seeks_a_yes(said) or not _proposed_earlier(earlier, reply)
    else:
        certain = _only_asks(agent, said) and not (cue.GO_AHEAD.search(reply) or _proposed_earlier(earlier, reply))
    english = certain and (_seeks_a_yes(said) or sentences.is_english(said))
    return NO if english and _readable(written, said) else MAYBE


def _plain(text: str) -> str:
    """In lower case, a sentence to a line."""
    return "\n".join(sentences.split(sentences.prose(text))).lower()


def _seeks_a_yes(said: str) -> bool:
    return any(cue.SEEKS_A_YES.search(line) and not cue.ASKS_FOR_A_VALUE.search(line) for line in said.split("\n"))


def _open_lines(said: str) -> list[str]:
    return [line for line in said.split("\n") if not grammar.CLOSER.search(line)]


def _asks_aside(line: str) -> bool:
    """Whether this is a yes-or-no question about something other than going ahead."""
    return "?" in line and bool(grammar.INVERTED.match(line)) and not (_seeks_a_yes(line) or cue.OFFERS.search(line))


def _proposed(reply: str, said: str, earlier: list[str]) -> bool:
    """Whether the user's yes answers a proposal or a summary, and not some other question."""
    if _seeks_a_yes(said):
        return not _asks_aside(said.rpartition("\n")[2])
    lines = _open_lines(said)
    if questions := [line for line in lines if "?" in line]:
        last = questions[-1]
        reads_back = not grammar.INVERTED.search(last) and last.count(" ") > 3 and not last.startswith("any")
        return bool(cue.OFFERS.search(last) or reads_back) and not cue.NOT_YES_OR_NO.search(last)
    if "?" in said or grammar.REQUEST.search(said) or cue.ASKS_FOR_A_VALUE.search(said) or cue.REPORTS.search(said):
        return False
    # Bare figures may be news as well as a summary, and "great" would answer news.
    summary = cue.VERIFIES.search(reply) or (cue.VALUE.search(said) and cue.AFFIRMS.search(reply))
    if any(lines) and (summary or any(map(cue.OFFERS.search, lines))):
        return True
    return bool(cue.GO_AHEAD.search(reply)) and _proposed_earlier(earlier, reply)


def _proposed_earlier(earlier: list[str], reply: str) -> bool:
    """An offer that still lacked a figure or a date, which the reply now gives, was no full proposal."""
    return any(
        _seeks_a_yes(said) or (cue.OFFERS_TO_ACT.search(said) and (cue.VALUE.search(said) or not _values(reply)))
        for said in map(_plain, earlier)
    )


def _only_asks(agent: str, said: str) -> bool:
    """Whether the agent asked for information or for the next request, with nothing that may be a summary."""
    lines = [line for line in _open_lines(said) if not cue.ASKS_FOR_A_VALUE.search(line)]
    if _seeks_a_yes(said) or any(cue.OFFERS.search(line) or cue.VALUE.search(line) or ":" in line for line in lines):
        return False
    return len(lines) <= said.count("\n") or verbs.asks(agent) == YES


def _agrees(reply: str, clauses: list[str], said: str) -> bool:
    """Whether the reply is a yes with no condition, doubt or new detail."""
    assents = set(filter(_assents, clauses))
    rest = [clause for clause in clauses if clause not in assents and cue.FILLER.sub("", clause).strip()]
    if not assents or (rest and all(map(cue.ACKNOWLEDGES.fullmatch, assents))):
        return False
    # The yes comes with its qualifications. Later sentences count only if they take it back.
    opening = reply.split("\n")[:3]
    stated = " ".join(line for line in opening if "?" not in line)
    changes = cue.CHANGES.search(" ".join(opening))
    return not (
        cue.RETRACTS.search(reply)
        or any(map(cue.REFUSES.match, rest))
        or cue.QUALIFIES.search(opening[0])
        or cue.HESITATES.search(" ".join(opening))
        or (changes and not (changes.group().split()[0] in said and _restates(changes, said)))
        or _new_value(stated, said)
        or (rest and len(reply) <= _BRIEF and cue.FRAGMENT.match(rest[0]) and _new_word(rest[0], said))
    )


def _assents(clause: str) -> bool:
    if clause.endswith("?") or (grammar.INVERTED.match(clause) and not clause.startswith("do ")):
        return False
    if cue.SAYS_YES.match(clause):
        return True
    rest, approvals = cue.APPROVES.subn("", clause)
    return approvals > 0 and not cue.FILLER.sub("", rest).strip()


def _objects(reply: str, clauses: list[str], agent: str, said: str) -> bool:
    """Whether the reply is a no or a change, with no other reading."""
    firm = any(_assents(clause) and not cue.ACKNOWLEDGES.fullmatch(clause) for clause in clauses)
    refuses = not (firm or cue.RELENTS.search(reply)) and any(map(cue.REFUSES.match, clauses[:2]))
    if refuses and not (cue.INVITES_A_NO.search(said) or any(map(_asks_aside, said.split("\n")))):
        return True
    changes, reconsiders = cue.CHANGES.search(reply), refuses or cue.RECONSIDERS.search(reply)
    recounts = "?" not in reply and _recounts(reply, said)
    # A new detail is no change where the agent asked for one.
    if not (changes or reconsiders or recounts) or len(reply) > _BRIEF or verbs.asks(agent) == YES:
        return False
    if firm or cue.SATISFIED.search(reply):
        return bool((changes or recounts) and reconsiders) and "?" not in reply and _new_value(reply, said)
    if changes:
        return _new_value(reply, said) or not _restates(changes, said)
    return "?" not in reply and bool(cue.VALUE.search(said)) and _new_value(reply, said)


def _recounts(reply: str, said: str) -> bool:
    """Whether the user gives another number for something that the agent counted: "3 keys" after "2 keys"."""
    things = {thing for number, thing in cue.COUNT.findall(reply[:_BRIEF]) if _new_value(number, said)}
    return bool(things) and any(thing in things for _, thing in cue.COUNT.findall(said))


def _restates(change: re.Match[str], said: str) -> bool:
    """Whether the words next to a change's cue are the agent's own, as when the change is what it proposed."""
    after = _WORD.findall(change.string[change.end() :].partition(".")[0])[:4]
    return not _new_word(" ".join(after or change.string[: change.start()].split()[-3:]), said)


def _new_value(text: str, said: str) -> bool:
    values = _values(text)
    return bool(values and values - _values(said))


def _values(text: str) -> set[str]:
    return {cue.NUMBERS.get(value, value).lstrip("0") for value in cue.VALUE.findall(text)} - {""}


def _new_word(text: str, said: str) -> bool:
    words = set(_WORD.findall(cue.FILLER.sub("", cue.APPROVES.sub("", text))))
    return any(len(word) > 3 for word in words.difference(_WORD.findall(said)))


def _readable(written: list[str], said: str) -> bool:
    """An answer may be too short to show its grammar, so the agent's own words count as English too."""
    if not written or any(map(sentences.is_foreign, written)):
        return False
    # "No" belongs to many languages.
    words = [word for word in _WORD.findall(cue.VALUE.sub("", " ".join(written).lower())) if word != "no"]
    heard = set(_WORD.findall(said))
    known = sum(1 for word in words if word in heard or cue.TERSE_ENGLISH.fullmatch(word))
    return 2 * known >= len(words) or sentences.is_english(" ".join(written))


def asks_for_a_yes(text: str) -> bool:
    return text.rstrip().endswith("?") and confirmation([("assistant", text), ("user", "Yes")]) == YES


def is_bare_yes(text: str) -> bool:
    """Whether it says yes and no more, and so answers something."""
    return (
        len(text) <= len("Yes, go ahead.") and confirmation([("assistant", "Shall I go ahead?"), ("user", text)]) == YES
    )
