"""Which of the failures that people have marked in a data dir would now be judged otherwise."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from abs_otel.engine import Judgement
from abs_otel.engine.addresses import address_of
from abs_otel.model import Verdict
from abs_otel.reports.json_output import ChangedMark, MarkSummary
from abs_otel.store import database
from abs_otel.store.marks import Mark
from abs_otel.store.reader import Reader


class MarkedVerdicts:
    def __init__(self, sources: Iterable[str]) -> None:
        self.summary = MarkSummary()
        self._by_trace: dict[str, list[tuple[str, Mark]]] = defaultdict(list)
        for folder in filter(database.is_data_dir, map(Path, sources)):
            with closing(Reader(folder)) as reader:
                for id, mark in reader.all_marks():
                    self._by_trace[mark.trace_id].append((id, mark))

    def add(self, judgement: Judgement) -> None:
        conversation = judgement.conversation
        traces = dict.fromkeys(step.trace_id for step in conversation.steps) if self._by_trace else {}
        for id, mark in (each for trace in traces for each in self._by_trace.get(trace, ())):
            if not address_of(conversation).startswith(f"{id}~") and id != conversation.id:
                continue  # a sibling in the same trace
            self.summary.checked[mark.mark] += 1
            now = _successor(mark, judgement)
            if now is None or now.verdict != "fail":
                said = (now.standing, now.reason) if now else (None, "The rule gives no verdict here.")
                marked = address_of(conversation), mark.session, mark.rule, mark.mark, mark.note
                self.summary.changed.append(ChangedMark(*marked, *said))


def _successor(mark: Mark, judgement: Judgement) -> Verdict | None:
    """An edit renames a rule that has no `id`. One of its type that fails on the same step is then taken for it."""
    if named := [each for each in judgement.verdicts if (each.session, each.rule) == (mark.session, mark.rule)]:
        return named[0]
    steps = judgement.conversation.steps
    alike = (each for each in judgement.verdicts if (each.type, each.verdict) == (mark.type, "fail"))
    return next((each for each in alike if any(steps[n].key in mark.evidence_keys for n in each.evidence)), None)
