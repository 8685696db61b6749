"""Where keys, tokens and passwords are in a text: by an issuer's shape, or by what they are called."""

import re
from collections.abc import Iterator
from functools import lru_cache

import re2

# Only the group is replaced, so that the kind of key still shows.
_SHAPES = (
    r"\b(?:sk|rk)[-_](?:(?:live|test|proj|ant|svcacct)[-_])?([\w-]{20,})",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_|whsec_|gsk_|ya29\.)([\w-]{20,})",
    r"\b(?:AKIA|ASIA)([A-Z0-9]{16})\b",
    r"\bAIza([\w-]{35})",
    r"\beyJ([\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    r"(?:Bearer|bearer|Basic) ([\w.~+/-]{16,}=*)",
    r"://[^\s/:@]+:([^\s/@\"]+)@",
    r"BEGIN[A-Z ]* PRIVATE KEY-----([\w\s+/=:,\\]+)",
)
_SHAPE = re2.compile("|".join(_SHAPES))
_NAME = (
    r"pass(?:word|wd|phrase|code)|pwd|secret(?:.?access)?(?:.?key)?|(?:api|access|private).?key|cv[vc]2?"
    r"|(?:access|refresh|auth|api|bearer|session|id).?token"
)
# The vague ones also hold a word, a currency or a state, which are shorter.
_LABEL = re.compile(rf"(?:{_NAME}|(?:^|\W)(?P<vague>token|(?:proxy.)?authorization|(?:set.)?cookie))$", re.IGNORECASE)
_NAMED = re.compile(
    rf"""(?:{_NAME})["']?[ ]?(?:(?P<said>is\b:?|:(?![ ]?["']))|[=:])[ *]{{0,3}}
    (?:["'`](?P<quoted>[^"'`\n]{{3,200}})["'`]|(?P<bare>[^\s"'`&,;]{{3,200}}))""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"[\[<{$].*[\]>}]|_+\w+_|\W*|none|null|true|false|redacted\S*", re.IGNORECASE | re.DOTALL)
_WORDS = re.compile(r"[A-Za-z][a-z]*(?:[-_'/][a-z]+)*")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) ", re.IGNORECASE)

_UNBOUNDED = [shape.removeprefix(r"\b").replace("://", r":[\\/]+") for shape in _SHAPES]  # as after `\n`
_ESCAPED_NAME = _NAME.replace(".?", r"(?:.|\\+\w)?")
_KEY_END = r"(?:\n|\\+n)?"
HINT = "|".join(
    (
        *_UNBOUNDED,
        rf"(?i:(?:{_ESCAPED_NAME}){_KEY_END}[\\\"']* ?(?:is\b|[=:])|(?:token|authorization|cookie){_KEY_END}\\*\":)",
    )
)
"""For RE2. It matches any text in which `credentials` could find one, also inside JSON."""
KEY_HINT = rf"(?i:{_NAME}|authorization|cookie|token\x12)"
"""The same for an attribute's key, in protobuf."""


@lru_cache(maxsize=4096)
def shortest_under(label: str) -> int:
    """The length from which a value under this key is a credential, or 0 if the key does not say so."""
    return 0 if (found := _LABEL.search(label[-40:])) is None else 16 if found["vague"] else 3


def credentials(text: str, label: str) -> Iterator[tuple[int, int]]:
    if 0 < shortest_under(label) <= len(text) and not _PLACEHOLDER.fullmatch(text):
        yield scheme.end() if (scheme := _SCHEME.match(text)) else 0, len(text)
        return
    for found in _SHAPE.finditer(text):
        # Long names such as `sk-some-library-of-functions` have neither digit nor capital.
        if found[0].startswith("://") or not _WORDS.fullmatch(found[found.lastindex]):
            yield found.span(found.lastindex)
    for named in _NAMED.finditer(text):
        value = named["quoted"] or named["bare"].rstrip(".!?)*")
        is_prose = named["said"] and named["bare"] and _WORDS.fullmatch(value)  # "your password is incorrect"
        if len(value) >= 3 and not (is_prose or _PLACEHOLDER.fullmatch(value)):
            yield (start := named.start("quoted" if named["quoted"] else "bare")), start + len(value)
