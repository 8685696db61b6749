"""The token of a value: other letters and digits in the same places."""

import hashlib
import hmac

# With no vowel and no x, a token spells no word and never looks like a masked value.
_LETTERS = "bcdfghjklmnpqrstvwz"
SUBSCRIBER_DIGITS = 9


def symbols(value: str) -> str:
    return value if value.isalnum() else "".join(filter(str.isalnum, value))


def token(key: bytes, value: str) -> str:
    """As long as `value`. Only its letters and digits count, in either case, and only they change."""
    own = symbols(value)
    seed = hmac.digest(key, own.casefold().encode(), "sha256")
    noise = hashlib.shake_256(seed).digest(2 * len(own))
    drawn = (
        _draw(symbol, noise[2 * index] << 8 | noise[2 * index + 1], index == 0) for index, symbol in enumerate(own)
    )
    return "".join(next(drawn) if character.isalnum() else character for character in value)


def _draw(symbol: str, noise: int, first: bool) -> str:
    if not symbol.isdigit():
        letter = _LETTERS[noise % len(_LETTERS)]
        return letter.upper() if symbol.isupper() else letter
    if first:
        # A JSON number cannot gain a leading zero, and one of 19 digits that starts with 9 may not fit 64 bits.
        return "0" if symbol == "0" else str(1 + noise % 8)
    return str(noise % 10)


def email_token(key: bytes, value: str) -> str:
    return token(key, value).lower()


def phone_token(key: bytes, value: str) -> str:
    """Only the last nine digits change, so that a number gives the same token with or without its country code."""
    start = [index for index, character in enumerate(value) if character.isdigit()][-SUBSCRIBER_DIGITS:][0]
    return value[:start] + token(key, value[start:])
