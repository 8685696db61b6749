"""Where e-mail addresses, card numbers and phone numbers are in a text.

Each finder is also given the text's label: the key of the attribute or JSON member that holds it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import re2

# Latin, Greek and Cyrillic, with accents. Scripts that put no space between words would run into the address.
_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1eff"
_WORD = f"{_LETTER}0-9"
_EMAIL = re2.compile(
    f"[{_WORD}][{_WORD}._%+-]*(?:'[{_WORD}][{_WORD}._%+-]*)?@(?:[{_WORD}-]+\\.)+[{_LETTER}]{{2,}}",
)

# Hints are for RE2, and match wherever a finder might, even through escapes.
_ESCAPED_DIGIT = r"|\\u003[0-9]"
_NO_DOT = r"(?:[\s\\/\x{a0}\x{2007}-\x{2013}\x{202f}\x{2212}-]|\\(?:[nrt]|u00[0-2a].|u20[0-2].|u2212|x[0-2a].)|%20)"
_GAP_HINT = rf"(?:{_NO_DOT}|\.)"
_DIGIT, _DOT = rf"(?:{_GAP_HINT}*\d)", rf"{_NO_DOT}*\."
# A number with one dot is a decimal. With two, its 13 digits are at least 4 before them, 4 between or 7 after.
_DOTTED = "|".join(
    rf"\d{_DIGIT}{{{before - 1}}}{_DOT}{_DIGIT}{{{between},}}{_DOT}{_DIGIT}{{{after}}}"
    for before, between, after in ((4, 1, 1), (1, 4, 1), (1, 1, 7))
)
_CARD_DIGITS = rf"[2-6](?:{_NO_DOT}*\d){{12,18}}"
_CARD_BEFORE = r"^|[^\w.]|(?:^|\D)\.|(?:%2[0bB]|%40|\\[ux]\w+)\.?|\\[nrtbf]|(?i:visa|card|amex|cc|pan)"
_CARD_AFTER = r"$|[^\da-fA-F]|(?i:[a-f]{1,3}[g-z]|e[-+]?\d+(?:\W|$))"
EMAIL_HINT = r"@|%40|\\(?:u00|x)40"
CARD_HINT = rf"(?:{_CARD_BEFORE}){_CARD_DIGITS}(?:{_CARD_AFTER})|{_DOTTED}{_ESCAPED_DIGIT}"
PHONE_HINT = rf"\d(?:(?:{_GAP_HINT}|[()])*\d){{6}}{_ESCAPED_DIGIT}"
# Most long numbers are IDs. A phone number is also written as one, or called one.
_PHONE_WORDS = r"phone|mobile|msisdn|whatsapp|(?:^|[^a-z]|\\[ux]\w+|\\[nrtbf])(?:tel|cell|fax|sms)"
WRITTEN_PHONE_HINT = (
    rf"(?:[(+]|%2[bB]|\\(?:u00|x)2[8bB])\d|\d{{3}}{_GAP_HINT}+\d{{3}}{_GAP_HINT}+\d{{4}}"
    rf"|(?:^|\D|%[24]0|\\[ux]\w+)0(?:0{_GAP_HINT}*[1-9]|[1-9]\d{{0,3}}{_GAP_HINT}+\d\d){_ESCAPED_DIGIT}"
    rf"|(?i:{_PHONE_WORDS}|(?:call|text|reach|ring){_GAP_HINT}+(?:me|us))|\\(?:u00|x)[4-7]"
)
# There an integer has no digits to find, and a text's length stands before it and may look like one.
CARD_IN_PROTOBUF_HINT = rf"(?i:card|\bpan\b)|{_CARD_DIGITS}"

_GAP = r"(?:[ \t]{0,2}[-.][ \t]{0,2}|[ \t]{1,3})"
# Not inside a word, a decimal, a date or an ID with hyphens, unless the word says what follows.
_APART = r"(?<!\w)(?<![0-9][.:/])(?<!\w-)"
_AFTER = "|".join(f"(?<={word})|(?<={word}-)" for word in ("phone", "tel", "mobile", "cell", "fax"))
_STARTS = rf"(?=[0-9(+])(?:{_APART}|(?i:{_AFTER}))"
_ENDS = r"(?:(?!\w|[-.:/][0-9]|-[A-Za-z])|(?=-?(?i:x|ext)\.?[ ]?[0-9]))"
_DIGITS = re.compile(r"[0-9]+")
_CONTEXT = 32
_DOUBLED = str.maketrans("0123456789", "0246813579")

_CARD_RUN = re.compile(rf"[0-9]+(?:(?:{_GAP}|\r?\n|[ ]?/[ ]?)[0-9]+){{0,24}}", re.ASCII)
_CARD_START = re.compile(_APART, re.ASCII)
# A word may touch a card's number. Hexadecimal digits make it part of an ID.
_WORD_BEFORE = re.compile(r"(?<![\w-])(?:(?![a-f]+-)[a-z]{2,}-|visa|(?:master)?card|amex|cc|pan)$", re.IGNORECASE)
_CARD_END = re.compile(r"(?!\w|-[0-9A-Za-z]{4})|-?(?=[a-f]{0,3}[g-z])[a-z]{2,12}(?![a-z]|[0-9]+[a-z])", re.ASCII | re.I)
_ISSUED = re.compile(r"(?:[46]\d|5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:4\d|62)\d{17}")
_CARD_WORD = re.compile(r"(?:card|visa|amex|(?<![a-z])(?:pan|cc)(?![a-z]))[^0-9,;]{0,20}$", re.IGNORECASE)
_ID_WORD = re.compile(
    r"(?:(?:order|invoice|tracking|ticket|reference|trace|span|call|sku|isbn|imei|serial)[ _.-]?"
    r"(?:id|no|number|num)|order|invoice|tracking|ticket|(?<![a-z])(?:id|ref|sku|isbn|imei))s?(?: is)?[\s\"':=#.-]*$",
    re.IGNORECASE,
)

_PHONE = re.compile(
    rf"""{_STARTS}(?:
      (?P<written>
        (?:\+?1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|[2-9]\d\d{_GAP})\d{{3}}{_GAP}\d{{4}}    # (415) 555-0134
      | (?:\+|00)1{_GAP}?\(?\d{{3}}\)?{_GAP}?\d{{3}}{_GAP}?\d{{4}}                           # +1 4155550134
      | \(?(?:\+|00[ ]?(?=(?:\d\D{{0,3}}){{10}}))                                     # +44 or 0044
        [2-9]\d{{0,13}}\)?(?:{_GAP}?\(\d{{1,4}}\){_GAP}?\d+)?(?:{_GAP}\d{{1,12}}+(?:{_GAP}\d{{2,8}}+){{0,4}})?
      )
    | (?P<national>
        (?!\d\d[-. ]\d\d[-. ](?:19|20)\d\d)                                          # not a date
        (?:\(0[1-9]\d{{0,3}}\){_GAP}?|0[1-9]\d{{0,3}}{_GAP})\d{{2,8}}+(?:{_GAP}\d{{2,6}}+){{0,3}}  # 020 7946 0018
      )
    ){_ENDS}""",
    re.VERBOSE | re.ASCII,
)
# Any other digits are a phone number only if they are called one.
_PLAIN_PHONE = re.compile(rf"{_STARTS}\(?\d++\)?(?:{_GAP}\d{{2,8}}+){{0,4}}{_ENDS}", re.ASCII)
_PHONE_WORD = re.compile(
    r"(?:phone|mobile|msisdn|whatsapp|(?<![a-z])(?:tel|cell|fax|sms)|(?:call|text|reach|ring) (?:me|us))"
    r"(?:[\s\"':=._-]{0,4}(?:number|num|no|is|at|on|to|back)){0,3}s?[\s\"':=.#—-]*$",
    re.IGNORECASE,
)
_ANY_PHONE_WORD = re.compile("phone|mobile|msisdn|whatsapp|tel|cell|fax|sms| me| us")
_PHONE_VERBS = ("call", "text", "reach", "ring")
_NO_PHONE = re.compile(r"\+?\d+\.\d+|\d{4}[-.]\d\d[-.]\d\d.*|\d\d[-.]\d\d[-.](?:19|20)\d\d.*")  # amounts and dates


def emails(text: str, label: str) -> Iterator[tuple[int, int]]:
    if "@" in text:
        yield from (found.span() for found in _EMAIL.finditer(text))


def cards(text: str, label: str) -> Iterator[tuple[int, int]]:
    for run in _CARD_RUN.finditer(text):
        if len(run[0]) < 13:
            continue
        # A run may go on into an expiry date or a second card, so try it group by group.
        groups = list(_DIGITS.finditer(text, run.start(), run.end()))
        done = 0
        for index, first in enumerate(groups):
            if first.start() < done or (index and (len(first[0]) < 4 or text[first.start() - 1] in "-./")):
                continue
            if not (
                index or _CARD_START.match(text, run.start()) or _WORD_BEFORE.search(_before(text, run.start(), ""))
            ):
                continue
            digits = ""
            for last in groups[index : index + 19]:
                digits += last[0]
                if 13 <= len(digits) <= 19 and _is_card(digits, text, first.start(), last.end(), label):
                    yield first.start(), (done := last.end())
                    break


def _is_card(digits: str, text: str, start: int, end: int, label: str) -> bool:
    if not _luhn(digits) or not _CARD_END.match(text, end) or text.count(".", start, end) == 1:
        return False
    before = _before(text, start, label)
    grouped = end - start > len(digits)
    if not grouped and _ID_WORD.search(before) and "card" not in before.lower():
        return False
    if _ISSUED.fullmatch(digits) and (grouped or len(digits) < 19):
        return True
    # Timestamps start with 1, bar codes have 13 digits and generated IDs 19.
    return digits[0] in "23456" and bool(_CARD_WORD.search(before))


def _luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(_DOUBLED)
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def phones(text: str, label: str) -> Iterator[tuple[int, int]]:
    for found in () if text.isdigit() and text[0] != "0" else _PHONE.finditer(text):
        length = sum(map(str.isdigit, found[0].removeprefix("00")))
        if not (8 <= length <= 15 if found["written"] else 10 <= length <= 12) or _NO_PHONE.fullmatch(found[0]):
            continue
        before = _before(text, found.start(), label)
        if "+" in found[0] or _PHONE_WORD.search(before) or not _ID_WORD.search(before):
            yield found.span()
    for found in _PLAIN_PHONE.finditer(text) if _ANY_PHONE_WORD.search(f"{label} {text}".lower()) else ():
        if len(found[0]) < 7 or not 7 <= sum(map(str.isdigit, found[0])) <= 15 or _NO_PHONE.fullmatch(found[0]):
            continue
        if _PHONE_WORD.search(_before(text, found.start(), label)):
            yield found.span()


@lru_cache(maxsize=4096)
def may_name_a_phone(label: str) -> bool:
    return bool(_ANY_PHONE_WORD.search(f"{label[-_CONTEXT:]} ".lower()) or label.lower().endswith(_PHONE_VERBS))


def _before(text: str, start: int, label: str) -> str:
    return text[start - _CONTEXT : start] if start >= _CONTEXT else f"{label[-_CONTEXT:]} {text[:start]}"
