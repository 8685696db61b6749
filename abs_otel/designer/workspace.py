"""What the designer's page can ask for. It keeps the text, so each answer is about the text that it sends."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from abs_otel.designer import starting_points, usual_guards, yaml_text
from abs_otel.designer.backtest import Backtest, Result, Traffic
from abs_otel.designer.project_files import ProjectFiles
from abs_otel.designer.yaml_edits import Edit, edited
from abs_otel.editor import yaml_nodes
from abs_otel.editor.assistance import NAMES_UNDER, USUAL_WORDS
from abs_otel.editor.draft import Draft
from abs_otel.editor.file_schemas import SCHEMAS
from abs_otel.editor.forms import forms_of
from abs_otel.editor.seen_in_traffic import seen_in
from abs_otel.errors import InputError
from abs_otel.model import Conversation
from abs_otel.spec import Problem, Session
from abs_otel.spec.datasets import SUFFIXES as DATASET_SUFFIXES
from abs_otel.spec.loading import collect_sessions, duplicates, holds_sessions
from abs_otel.store.words import text_of_steps, words_in
from abs_otel.web.evidence import Line, excerpt
from abs_otel.web.links import Links
from abs_otel.web.rendering import renderer

_MOST_LISTED, _MOST_ROWS = 30, 8
_render = renderer("abs_otel.designer")


class Ask(Struct):
    """Each request has those of the fields that it needs."""

    file: str = ""
    text: str = ""
    version: str = ""
    edits: list[Edit] = []
    before: str | None = None  # the text that was last backtested
    kind: str = ""
    name: str = ""
    rule: str = ""
    conversation: int | None = None
    answers: usual_guards.Answers | None = None


class Workspace:
    """Its methods raise InputError. `backtest`, `evidence` and `proposals` are for one thread, and the rest for any."""

    def __init__(self, files: ProjectFiles, config_file: Path | None, traffic: Traffic, first: str = "") -> None:
        self.files, self._config_file, self._traffic, self._first = files, config_file, traffic, first
        self._backtest, self._links = Backtest(traffic), Links("./", traffic.settings.trace_url)
        self._results = lru_cache(maxsize=4)(self._run_backtest)

    def draft(self, ask: Ask) -> Draft:
        return Draft(self.files.path(ask.file), ask.text, self._config_file)

    def start(self, _: Ask) -> dict[str, Any]:
        return {
            "files": self.files.names(),
            "first": self._first,
            "mayAddFiles": not self.files.is_one_file,
            "forms": {kind: forms_of(kind) for kind in SCHEMAS},
            "namesUnder": NAMES_UNDER,
            "usualWords": USUAL_WORDS,
            "usualGuards": usual_guards.FORMS,
            "seen": seen_in(self._traffic.conversations),
            "conversations": len(self._traffic.conversations),
        }

    def open(self, ask: Ask) -> dict[str, Any]:
        text, version = self.files.read(ask.file)
        return {"text": text, "version": version, "files": self.files.names()}

    def save(self, ask: Ask) -> dict[str, Any]:
        return {"version": self.files.write(ask.file, ask.text, ask.version)}

    def new(self, ask: Ask) -> dict[str, str]:
        """A file's name and text. Nothing is written until it is saved."""
        if not (stem := "-".join(re.findall(r"\w+", ask.name.lower()))[:80]):
            raise InputError("Give it a name with a letter or a digit.")
        suffix = {"policy": ".policy.yaml", "dataset": ".csv"}.get(ask.kind, ".abs.yaml")
        if self.files.version(file := stem + suffix):
            raise InputError(f"There is a {file} already. Choose another name.")
        if ask.conversation is not None:
            return {"file": file, "text": starting_points.session_from(self._conversation(ask), ask.name)}
        lists = {"policy": "guards", "session": "behaviors"}
        blank = (
            yaml_text.document({ask.kind: ask.name, lists[ask.kind]: []}) if ask.kind in lists else ["order", "4417"]
        )
        return {"file": file, "text": ask.text or "\n".join(blank) + "\n"}

    def edit(self, ask: Ask) -> dict[str, Any]:
        """With no edits, it only describes the text."""
        path = self.files.path(ask.file)
        if path.suffix.lower() in DATASET_SUFFIXES and not holds_sessions(path, ""):
            return {"text": ask.text, "documents": [], "lines": {}, "problems": [], "isDataset": True}
        for edit in ask.edits:
            ask.text = edited(ask.text, edit, is_json=path.suffix.lower() == ".json")
        draft, lines = self.draft(ask), None
        with suppress(yaml.YAMLError, RecursionError):
            root = yaml_nodes.parse(ask.text)
            nodes = root.walk() if len(root.children) == len(draft.documents) else ()
            lines = [
                (place, (node.key or node).line + 1, ask.text.count("\n", 0, node.end) + 1) for place, node in nodes
            ] or None
        rows = {session.name: session.rows[:_MOST_ROWS] for session in draft.sessions}
        return {
            "text": ask.text,
            "documents": [
                {
                    "kind": draft.kind_of(each),
                    "value": each,
                    "names": draft.names(n),
                    "rows": rows.get(str(each.get("session")), ()),
                }
                for n, each in enumerate(draft.documents)
                if isinstance(each, dict)
            ],
            "lines": lines,
            "problems": [
                {"line": draft.line_of(each), "message": draft.words_for(each), "isWarning": each.warning}
                for each in self._problems(draft)
            ],
        }

    def guard(self, ask: Ask) -> dict[str, Any]:
        return usual_guards.guard_for(ask.answers or usual_guards.Answers("never"))

    def conversations(self, ask: Ask) -> list[dict[str, Any]]:
        """The latest that have all the words in `text`."""
        wanted, found = set(words_in(ask.text)), []
        for number, conversation in reversed(list(enumerate(self._traffic.conversations))):
            if not wanted or wanted <= set(words_in(f"{conversation.id} {text_of_steps(conversation.steps)}")):
                opening = next((step.content for step in conversation.steps if step.actor == "user"), "")
                found.append({"number": number, "id": conversation.id[:80], "opening": str(opening)[:160]})
            if len(found) == _MOST_LISTED:
                break
        return found

    def proposals(self, _: Ask) -> dict[str, Any]:
        return self._proposals

    def backtest(self, ask: Ask) -> dict[str, Any]:
        """`html` is null while the text has a mistake."""
        if (now := self._result(ask.file, ask.text)) is None:
            return {"html": None}
        before = None if ask.before is None else self._result(ask.file, ask.before)
        return {"html": _render("backtest.html", now=now, before=before, traffic=self._traffic, most=_MOST_LISTED)}

    def evidence(self, ask: Ask) -> dict[str, str]:
        """A conversation, and what the rule `rule` of the session `name` says of it."""
        conversation, result = self._conversation(ask), self._result(ask.file, ask.text) if ask.rule else None
        own = result.rules.get((ask.name, ask.rule)) if result else None
        verdict = (own.failures | own.undecided).get(ask.conversation or 0) if own else None
        lines = [
            Line(n, step, verdicts=[verdict] * (n in verdict.evidence) if verdict else [])
            for n, step in enumerate(conversation.steps)
        ]
        offence = excerpt(conversation, verdict, verdict.evidence[0])[:1] if verdict and verdict.evidence else []
        values = {"conversation": conversation, "verdict": verdict, "offence": offence, "lines": lines}
        return {"html": _render("evidence.html", links=self._links, number=ask.conversation, **values)}

    @cached_property
    def _proposals(self) -> dict[str, Any]:
        return starting_points.proposals_for(self._traffic)

    def _conversation(self, ask: Ask) -> Conversation:
        if ask.conversation is None or ask.conversation not in range(len(self._traffic.conversations)):
            raise InputError("There is no such conversation. Load the page again.")
        return self._traffic.conversations[ask.conversation]

    def _others(self, draft: Draft) -> list[Session]:
        if draft.is_config:
            return []
        return [each for each in collect_sessions(self.files.sessions, []) if each.path != draft.path]

    def _problems(self, draft: Draft) -> Iterator[Problem]:
        yield from draft.problems
        yield from (
            each
            for each in duplicates([*self._others(draft), *draft.sessions])
            if each.location.path == draft.path and str(each) not in map(str, draft.problems)
        )

    def _result(self, file: str, text: str) -> Result | None:
        """Kept until any file is saved."""
        versions = tuple(self.files.version(name) for name in self.files.names() if name != file)
        return self._results(file, text, versions, self._config_file and self._config_file.read_bytes())

    def _run_backtest(self, file: str, text: str, *_: object) -> Result | None:
        draft = self.draft(Ask(file, text))
        return self._backtest.run(draft, self._others(draft)) if draft.is_sound else None
