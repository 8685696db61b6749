"""A replay's report in each format, written as the conversations come so that none is kept in memory.

`add` lists a conversation. `finish` takes the totals, which count the unlisted ones too, and `unchecked`, which says
why the replay fails though no rule may have.
"""

from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from msgspec.json import encode
from msgspec.structs import asdict
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from abs_otel.engine import Judgement
from abs_otel.engine.addresses import address_of
from abs_otel.model.verdict import standing
from abs_otel.replay.totals import Totals, is_failure
from abs_otel.reports.json_output import Flip, MarkSummary, RuleSummary, Summary, describe
from abs_otel.reports.junit_suite import JunitSuite
from abs_otel.reports.plain_text import plain
from abs_otel.reports.rates import Rate, percent
from abs_otel.reports.transcript import COLOURS, excerpt, failure, numbered_line
from abs_otel.units import counted


class JsonReport:
    def __init__(self, out: BinaryIO) -> None:
        self._out, self._separator = out, b""
        out.write(b'{"conversations": [')

    def add(self, judgement: Judgement, flips: list[Flip] | None) -> None:
        entry = asdict(describe(judgement)) | ({} if flips is None else {"flips": flips})
        self._out.write(b"%s\n%s" % (self._separator, encode(entry)))
        self._separator = b","

    def finish(self, totals: Totals, warnings: list[str], unchecked: str) -> None:
        warnings = [*warnings, unchecked] if unchecked else warnings
        self._out.write(b'],\n"summary": %s, "warnings": %s}\n' % (encode(totals.summary), encode(warnings)))


class JunitReport:
    def __init__(self, out: TextIO, strict: bool) -> None:
        self._out, self._strict = out, strict
        self._suite = JunitSuite()
        self._listed: Counter[str] = Counter()  # verdicts, by standing

    def add(self, judgement: Judgement, flips: list[Flip] | None) -> None:
        name = judgement.conversation.id
        for flip in flips or ():
            if flip.before:
                self._listed[standing(flip.before, flip.applied_before)] += 1
            self._suite.add(flip.session, f"[{name}] {flip.rule}", "failure", f"{_flip(flip)}: {flip.reason}")
        for verdict in judgement.verdicts if flips is None else ():
            self._listed[verdict.standing] += 1
            failed = is_failure(verdict, self._strict)
            kind = "failure" if failed else "pass" if verdict.standing == "pass" else "skipped"
            lines = "\n".join(map(str, excerpt(judgement.conversation.steps, verdict))) if failed else ""
            self._suite.add(verdict.session, f"[{name}] {verdict.rule}", kind, verdict.reason, lines)

    def finish(self, totals: Totals, warnings: list[str], unchecked: str) -> None:
        if unchecked:
            self._suite.add("abs-otel", "replay", "failure", unchecked, "\n".join(map(plain, warnings)))
        counts = self._suite.counts
        for outcome, count in _by_standing(totals.summary).items():
            # A failure goes unlisted only in a comparison that does not flip it, and is then no failure of this run.
            counts["pass" if outcome in ("pass", "fail") else "skipped"] += count - self._listed[outcome]
        self._suite.write(self._out)


class TableReport:
    def __init__(self, out: TextIO, whole: bool) -> None:
        """With `whole`, every step and verdict of each conversation is shown."""
        self._console = Console(file=out, soft_wrap=True, highlight=False)
        if not self._console.is_terminal:
            self._console.width = 160
        self._whole = whole

    def add(self, judgement: Judgement, flips: list[Flip] | None) -> None:
        name = judgement.conversation.id
        if flips is not None:
            lines = [Text(plain(f"{name}  {f.session}: {f.rule}  {_flip(f)}  {f.reason}")) for f in flips]
        elif self._whole:
            lines = _whole(judgement)
        else:
            lines = list(_failures(judgement))
        if lines:
            self._console.print(Text("\n").join(lines))

    def finish(self, totals: Totals, warnings: list[str], unchecked: str) -> None:
        summary = totals.summary
        if summary.rules:
            table = Table(box=box.SIMPLE_HEAD)
            table.add_column("Session", overflow="fold")
            table.add_column("Rule", overflow="fold")
            for heading in (*COLOURS, "failure rate", "would block", *["blocked"] * bool(summary.blocked)):
                table.add_column(_words(heading).capitalize(), justify="right")
            for rule in summary.rules:
                counts, decided = _by_standing(rule), rule.applied["pass"] + rule.applied["fail"]
                cells = (Text(str(counts[key]), style=COLOURS[key] if counts[key] else "dim") for key in COLOURS)
                rate = f"{counts['fail']} of {decided}" if decided else ""
                calls = ["" if rule.would_block is None else str(rule.would_block)]
                calls += [str(rule.blocked or "")] * bool(summary.blocked)
                table.add_row(Text(plain(rule.session)), Text(plain(rule.rule)), *cells, rate, *calls)
            self._console.print(table)
        if any(rule.split for rule in summary.rules):
            self._console.print(_split_table(totals))
        if any(summary.marks.checked.values()):
            self._console.print(Text("\n").join(map(Text, _marks(summary.marks))))
        if totals.codes:
            reasons = ", ".join(f"{count} {code}" for code, count in totals.codes.most_common())
            self._console.print(Text(f"Inconclusive: {reasons}."))
        if summary.blocked:
            self._console.print(Text(f"A gate blocked {counted(summary.blocked, 'call')}."))
        if any(summary.verdicts.values()):
            counts_line = f"{summary.matched} matched a session, {summary.failed} failed"
            counts_line += ", and nothing was decided" * (not totals.decided)
        else:
            counts_line = "nothing was checked"
        self._console.print(
            Text(f"{summary.conversations} conversation{'s' * (summary.conversations != 1)}: {counts_line}.")
        )


def _split_table(totals: Totals) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("Session", "Rule", *totals.split):
        table.add_column(heading, overflow="fold")
    for heading in ("Failed", "Rate", "Likely (95%)"):
        table.add_column(heading, justify="right")
    for rule in totals.summary.rules:
        for split in rule.split:
            rate, values = Rate().plus(split.failed, split.passed), (each or "-" for each in split.values.values())
            cells = rule.session, rule.rule, *values, rate.counts, percent(rate.share), rate.likely
            table.add_row(*(Text(plain(cell)) for cell in cells))
    return table


def _marks(marks: MarkSummary) -> Iterator[str]:
    for kind, name in (("false_alarm", "false alarm"), ("handled", "handled failure")):
        changed = [each for each in marks.changed if each.mark == kind]
        if checked := marks.checked[kind]:
            yield f"Of {counted(checked, name)}, {len(changed):,} would no longer fail{':' if changed else '.'}"
        for each in changed:
            now, note = _words(each.verdict or "no verdict"), f"  ({each.note})" * bool(each.note)
            yield plain(f"  {each.address}  {each.session}: {each.rule}  fail -> {now}{note}", 300)


def _failures(judgement: Judgement) -> Iterator[Text]:
    for verdict in (each for each in judgement.verdicts if each.verdict == "fail"):
        yield from failure(judgement.conversation.id, judgement.conversation.steps, verdict)
        if steps := [str(index + 1) for index in verdict.would_block(judgement.conversation.steps)]:
            yield Text(plain(f"  A gate would have blocked step{'s' * (len(steps) > 1)} {', '.join(steps)}.", 200))
        yield Text()


def _whole(judgement: Judgement) -> list[Text]:
    conversation = judgement.conversation
    marked = {n for verdict in judgement.verdicts if verdict.verdict == "fail" for n in verdict.evidence}
    return [
        Text(plain(address_of(conversation)), style="bold"),
        *(Text(plain(f"  {match.session}: {match.why}")) for match in judgement.matches),
        *(numbered_line(n, step, n in marked) for n, step in enumerate(conversation.steps)),
        *(Text(plain(f"  gap: {gap.detail}"), style="yellow") for gap in conversation.gaps),
        *(
            Text.assemble((f"  {_words(v.standing).upper()}  ", COLOURS[v.standing]), plain(f"{v.rule}: {v.reason}"))
            for v in judgement.verdicts
        ),
        Text(),
    ]


def _flip(flip: Flip) -> str:
    sides = (flip.before, flip.applied_before), (flip.after, flip.applied_after)
    return " -> ".join(_words(standing(outcome or "no verdict", applied)) for outcome, applied in sides)


def _by_standing(summary: Summary | RuleSummary) -> dict[str, int]:
    passes = {"pass": summary.applied["pass"], "not_applied": summary.verdicts["pass"] - summary.applied["pass"]}
    return {**{str(outcome): count for outcome, count in summary.verdicts.items()}, **passes}


def _words(name: str) -> str:
    return name.replace("_", " ")
