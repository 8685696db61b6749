"""Two custom rules, as an adapter. It imports nothing from abs-otel: a trace and a rule are plain data."""

from typing import Any


def evaluate(trace: list[dict[str, Any]], rule: dict[str, Any]) -> dict[str, Any] | None:
    """The result, or None for a rule that this adapter does not know. An exception is reported as an error."""
    if rule["id"] not in ("house.brief", "house.avoids"):
        return None
    # A rule on one behavior comes with that reply. A rule on the session is about all of them.
    replies = [rule["response"]] if rule["response"] else _replies(trace)
    if not replies:
        raise ValueError("there is no reply to check")

    if rule["id"] == "house.brief":
        longest, limit = max(len(reply.split()) for reply in replies), rule["max_words"]
        reason = f"The longest reply has {longest} words, and the limit is {limit}."
        return {"passed": longest <= limit, "score": limit / max(longest, limit), "reason": reason}

    used = [phrase for phrase in rule["phrases"] if any(phrase.casefold() in reply.casefold() for reply in replies)]
    return {"passed": not used, "reason": f"Phrases to avoid that were used: {', '.join(used) or 'none'}."}


def _replies(trace: list[dict[str, Any]]) -> list[str]:
    return [step["content"] for step in trace if step["actor"] == "assistant" and isinstance(step.get("content"), str)]


# Without this, `--adapter house` would send every judged type here.
evaluate.types = ["custom"]  # type: ignore[attr-defined]
