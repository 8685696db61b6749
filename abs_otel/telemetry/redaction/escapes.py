"""Text read through its escapes, for JSON that is cut short or set in prose, Python literals and URLs."""

import re
from bisect import bisect_right

# Each level of nesting doubles the backslashes.
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrtbf]))?|%(20|2[bB]|40)")
_CONTROLS = dict(zip("nrtbf", "\n\r\t\b\f", strict=True))
# Spaces and dashes as people paste them, and halves of characters, which RE2 refuses.
_LOOKALIKE = re.compile("[\u00a0\u2007-\u200b\u2010-\u2013\u202f\u2212\ud800-\udfff]")


class Unescaped:
    """`text` is what a reader sees, and `rewritten` puts changes to it back among the original escapes."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._places: list[int] = []  # of each escape in `text`
        self._escapes: list[re.Match[str]] = []
        self._shortened = 0
        text = _ESCAPE.sub(self._decode, source) if "\\" in source or "%" in source else source
        self._decoded, self.text = text, text if text.isascii() else _LOOKALIKE.sub(_plain, text)

    def _decode(self, escape: re.Match[str]) -> str:
        self._places.append(escape.start() - self._shortened)
        self._escapes.append(escape)
        self._shortened += len(escape[0]) - 1
        code = escape[1] or escape[2] or escape[4]
        return chr(int(code, 16)) if code else _CONTROLS.get(escape[3], "\\")

    def excerpt(self, start: int, end: int, changes: dict[int, str]) -> str:
        """That part of `text` with the changes, and with its own spaces and dashes."""
        part = "".join(changes.get(place, self._decoded[place]) for place in range(start, end))
        return part.strip().encode(errors="replace").decode()

    def rewritten(self, changes: dict[int, str]) -> str:
        """The source with other letters or digits at these places of `text`."""
        parts, done = [], 0
        for place, character in sorted(changes.items()):
            start, end = place, place + 1
            if (index := bisect_right(self._places, place) - 1) >= 0:
                escape, distance = self._escapes[index], place - self._places[index]
                if distance:
                    start, end = escape.end() + distance - 1, escape.end() + distance
                else:  # the token's character is ASCII, which needs no escape at any depth
                    start, end = escape.span()
            parts += [self._source[done:start], character]
            done = end
        return "".join(parts) + self._source[done:]


def _plain(found: re.Match[str]) -> str:
    return " " if found[0].isspace() or found[0] == "\u200b" else "\ufffd" if found[0] >= "\ud800" else "-"
