"""Steps and failures as lines for a terminal."""

import re
from collections.abc import Iterator

import msgspec
from rich.text import Text

from abs_otel.model import Step, Verdict
from abs_otel.reports.plain_text import plain

COLOURS = {"pass": "green", "fail": "bold red", "inconclusive": "yellow", "pending": "dim", "not_applied": "dim"}
_WIDTH = 110
_MOST_MARKED = 5
_CITATION = re.compile(r"\b(?:from|in) step ([1-9][0-9]{0,8})\b")


def step_line(step: Step) -> str:
    payload = step.content if step.arguments is None else step.arguments
    if payload is None:
        payload = "(not recorded)" if step.partial else ""
    elif not isinstance(payload, str):
        payload = msgspec.json.encode(payload).decode()
    for token in step.tokens:
        payload = payload.replace(token, f"<token {token}>")
    marks = (
        ["(blocked)"]
        if step.status == "blocked"
        else ["(error)" * step.error, "(refused)" * (step.status == "refused")]
    )
    head = " ".join(filter(None, (step.actor, step.action, step.target, *marks)))
    return plain(f"{head}: {payload}" if payload else head, _WIDTH)


def numbered_line(index: int, step: Step, marked: bool) -> Text:
    return Text(f"  {'>' if marked else ' '} {index + 1:>4}  {step_line(step)}", style="red" if marked else "")


def cited(verdict: Verdict) -> set[int]:
    """The earlier steps that a failure's reason names as the sources of its values."""
    if verdict.verdict != "fail" or not verdict.evidence:
        return set()
    return {int(number) - 1 for number in _CITATION.findall(verdict.reason) if int(number) <= verdict.evidence[0]}


def excerpt(steps: list[Step], verdict: Verdict) -> Iterator[Text]:
    """The opening, the cited steps, and each offending step, marked, with those around it; or else the ending."""
    marked = verdict.evidence[:_MOST_MARKED]
    near = {n for centre in marked or [len(steps) - 1] for n in range(centre - 3, centre + 2)}
    previous = -1
    for n in sorted(n for n in near | {0} | cited(verdict) if 0 <= n < len(steps)):
        if n > previous + 1:
            yield Text("        ⋮", style="dim")
        yield numbered_line(n, steps[n], n in verdict.evidence)
        previous = n


def failure(conversation: str, steps: list[Step], verdict: Verdict) -> Iterator[Text]:
    heading = f"{plain(conversation, 120)}  {plain(verdict.session)}: {plain(verdict.rule)}"
    yield Text.assemble(("FAIL  ", COLOURS["fail"]), (heading, "bold"), (f"  (by {verdict.matched_by})", "dim"))
    yield Text(f"  {plain(verdict.reason)}")
    yield from excerpt(steps, verdict)
