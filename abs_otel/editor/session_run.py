"""Plays one saved session with `abs-otel run`, and says what happened at each line of its file."""

import asyncio
import json
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from abs_otel.editor.draft import Draft
from abs_otel.errors import InputError
from abs_otel.rules.common.named_rules import named_rules
from abs_otel.runner.reports.run_report import Report, Result
from abs_otel.spec import FileLocation, Session

_STATES = {"sent": "sent", "match": "pass", "no match": "fail", "skip": "skipped", "not run": "skipped"}
_GRAVITY = ("skipped", "sent", "pass", "inconclusive", "fail")


class LineResult(Struct):
    line: int  # from 1
    state: str  # one of _GRAVITY
    reason: str = ""


class Progress(Struct):
    """Until it `is_done`, the lines are those of the behaviors that have been sent or matched so far."""

    lines: list[LineResult]
    is_done: bool = False
    passed: bool = False
    report: str = ""  # as in a terminal


async def run_session(draft: Draft, name: str, flags: Sequence[str] = ()) -> AsyncGenerator[Progress, None]:
    """`draft` is the file as it is saved. Raises InputError."""
    if (session := next((each for each in draft.sessions if each.name == name), None)) is None:
        raise InputError(f"{draft.path.name} has no session named {name!r} that loads")
    with TemporaryDirectory(prefix="abs-otel-") as scratch:
        output, table = Path(scratch, "report.json"), Path(scratch, "table.txt")
        words = [f"--session={name}", f"--output={output}", "--format=json", "--log-format=jsonl", "--log-level=debug"]
        words += [f"--config-file={draft.config_file}"] * bool(draft.config_file)
        with table.open("wb") as stdout:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "abs_otel", "run", str(draft.path), *flags, *words),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=stdout,
                stderr=asyncio.subprocess.PIPE,
                limit=1 << 28,
            )
        try:
            assert process.stderr
            complaints = []
            async for line in process.stderr:
                if not line.startswith(b'{"v"'):
                    complaints.append(line.decode(errors="replace"))
                elif (event := json.loads(line))["event"] == "turn.end":
                    so_far = ((session.behaviors[step - 1], step in event["sent"]) for step in event["steps"])
                    yield Progress(
                        [LineResult(each.location.line, "sent" if sent else "pass") for each, sent in so_far]
                    )
            await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if not (output.exists() and output.stat().st_size):
            raise InputError("".join(complaints).removeprefix("Error: ").strip() or "the run ended with no report")
        report = msgspec.json.decode(output.read_bytes(), type=Report)
        lines = [line for result in report.results for line in _lines(draft, session, result)]
        gravest: dict[int, LineResult] = {}
        for each in sorted(lines, key=lambda each: -_GRAVITY.index(each.state)):
            gravest.setdefault(each.line, each)
        yield Progress(list(gravest.values()), True, report.passed, table.read_text(encoding="utf-8"))


def _lines(draft: Draft, session: Session, result: Result) -> list[LineResult]:
    """What has no line of its own in the file, such as a policy's guard, is at the session's."""

    def at(location: FileLocation | None, state: str, reason: str) -> LineResult:
        line = location.line if location and location.path == draft.path else session.location.line
        return LineResult(
            line, state, f"Row {(result.row_index or 0) + 1}: {reason}" if result.row_vars and reason else reason
        )

    rules = {entry.name: entry.rule.location for entry in named_rules(session, draft.config.monitor.of(session.name))}
    lines = [at(session.behaviors[each.step - 1].location, _STATES[each.state], each.reason) for each in result.trace]
    for _, each in result.evaluations():
        if not each.had_no_step:
            state = "fail" if each.fails(strict=False) else each.verdict
            lines.append(at(None if each.policy else rules.get(each.name), state, f"{each.title}: {each.note}"))
    return lines + [at(None, "fail", problem) for problem in filter(None, (result.error, result.nothing_checked))]
