"""The web view's routes. A page is read and rendered on the reader's thread, so it never holds up the ports."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from abs_otel.engine.declaration import declared
from abs_otel.errors import InputError
from abs_otel.service.rule_status import RuleStatus
from abs_otel.store import marks, stored_definitions
from abs_otel.store.listing import MOST_COUNTED
from abs_otel.store.reader import Reader
from abs_otel.web import regression_session
from abs_otel.web.conversation_list import Page, count, page_of, row_of
from abs_otel.web.evidence import evidence, excerpt, gravest_first, place_of_trace
from abs_otel.web.filters import CHOICES, NOT_RECORDED, Filters, known_rules, number
from abs_otel.web.guard_trend import guard_trend
from abs_otel.web.links import Links
from abs_otel.web.marking import LONGEST_NOTE, Marking
from abs_otel.web.overview import overview
from abs_otel.web.reader_thread import ReaderThread
from abs_otel.web.rendering import render

Notices = Callable[[], Sequence[str]]

STATIC = Path(__file__).parent / "static"
_TRACE_ID = re.compile("[0-9a-f]{32}")


def page_routes(
    thread: ReaderThread, rule_status: RuleStatus, marking: Marking, notices: Notices
) -> list[web.AbstractRouteDef]:
    """`notices` gives a sentence for each thing that is wrong with the monitor itself. Every page shows them."""

    def handler(page: Callable[[_Visit], web.Response]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            now = notices()
            return await thread.read(lambda reader: page(_Visit(request, reader, rule_status, marking, now)))

        return handle

    return [
        web.get("/", handler(_Visit.sessions)),
        web.get("/conversations", handler(_Visit.conversations)),
        web.get(r"/conversations/{id:[\s\S]+}", handler(_Visit.by_id)),
        web.get("/episodes/{key:[0-9]{1,18}}", handler(_Visit.by_key)),
        web.get("/traces/{id}", handler(_Visit.by_trace)),
        web.get("/guard", handler(_Visit.guard)),
        web.get("/find", handler(_Visit.search)),
        web.static("/static", STATIC),
    ]


class _Visit:
    def __init__(
        self, request: web.Request, reader: Reader, rule_status: RuleStatus, marking: Marking, notices: Sequence[str]
    ) -> None:
        self._marking, self._may_mark = marking, marking.may_mark(request.headers.get("Authorization", ""))
        self._path, self._query, self._filters = request.match_info, request.query, Filters.of(request.query)
        self._reader, self._rule_status, self._rulebook = reader, rule_status, rule_status.rulebook
        self._links = Links.seen_from(request.rel_url.raw_path, self._rulebook.settings.trace_url)
        self._now, self._notices = time.time(), notices

    def sessions(self) -> web.Response:
        unmarked = count(self._reader, self._rule_status, Filters(verdict="fail"), self._now)
        view = overview(self._rule_status, marks.counts(self._reader.db), self._now)
        return self._html("sessions.html", overview=view, unmarked=unmarked)

    def conversations(self) -> web.Response:
        filters, problem = self._filters, ""
        try:
            page = page_of(self._reader, self._rule_status, self._query, self._now)
        except InputError as error:
            page, problem = Page(), str(error)
        rules = known_rules(self._rule_status)
        return self._html(
            "conversations.html",
            400 if problem else 200,
            sessions=list(dict.fromkeys([*self._rulebook.sessions, *(session for session, _ in rules)])),
            rules=list(dict.fromkeys(rule for session, rule in rules if filters.session in ("", session))),
            choices=CHOICES,
            problem=problem,
            page=page,
            latest=self._latest_failure(page),
            counted=number(self._query.get("counted", "")),
            most_counted=MOST_COUNTED,
        )

    def guard(self) -> web.Response:
        try:
            if (self._filters.session, self._filters.rule) not in known_rules(self._rule_status):
                raise InputError("no session or policy of this name has such a rule")
            trend = guard_trend(self._reader, self._rule_status, self._filters, self._now)
        except InputError as error:
            return self._html("guard.html", 400, problem=str(error))
        return self._html("guard.html", problem="", trend=trend, not_recorded=NOT_RECORDED)

    def by_id(self) -> web.Response:
        episodes = self._reader.episodes(self._path["id"])
        return self._conversation(episodes[-1].key) if episodes else self._missing(self._path["id"])

    def by_key(self) -> web.Response:
        return self._conversation(int(self._path["key"]))

    def by_trace(self) -> web.Response:
        return self._trace(self._path["id"])

    def search(self) -> web.Response:
        typed = self._query.get("id", "")
        if episodes := self._reader.episodes(typed) or self._reader.episodes(typed.strip()):
            return _redirect(self._links.conversation(episodes[-1]))
        if _TRACE_ID.fullmatch(typed.strip().lower()) and self._reader.episodes_of_trace(typed.strip().lower()):
            return self._trace(typed.strip())
        return _redirect(self._links.conversations(q=typed.strip()))

    def _trace(self, typed: str) -> web.Response:
        trace_id = typed.lower()
        episodes = [episode for episode in self._reader.episodes_of_trace(trace_id) if episode.steps]
        if len(episodes) == 1:
            return self._at_trace(episodes[0].key, trace_id)
        rows = [row_of(self._reader, self._rule_status, episode) for episode in episodes]
        return self._html("trace.html", trace_id=trace_id, rows=rows) if rows else self._missing(typed)

    def _at_trace(self, key: int, trace_id: str) -> web.Response:
        if (found := self._reader.transcript(key, self._rulebook)) is None:
            return self._missing(trace_id)
        failure, at = place_of_trace(*found, trace_id)
        about = {"session": failure.session, "rule": failure.rule} if failure else {}
        return _redirect(self._links.conversation(found[0], step=at + 1, **about) + f"#step-{at + 1}" * (not failure))

    def _conversation(self, key: int) -> web.Response:
        if trace_id := self._query.get("trace"):
            return self._at_trace(key, trace_id)
        if (found := self._reader.transcript(key, self._rulebook)) is None:
            return self._missing(self._path.get("id", ""))
        (episode, conversation), db, step = found, self._reader.db, number(self._query.get("step", ""))
        stored, at = partial(stored_definitions.find, db), step - 1 if step else None
        view = evidence(episode, conversation, self._rulebook, stored, self._filters, at)
        if "download" not in self._query:
            form = {"key": self._marking.form_key, "needs_token": not self._may_mark, "longest_note": LONGEST_NOTE}
            return self._html(
                "conversation.html",
                view=view,
                others=self._reader.siblings(episode),
                obstacle=regression_session.obstacle(view, self._rulebook),
                marks=marks.of_episode(db, key),
                form=form if self._may_mark or self._marking.has_token else None,
            )
        try:
            name, text = regression_session.session_file(view, self._rulebook)
        except InputError as error:
            return self._html("no_test.html", 422, episode=episode, problem=str(error))
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return web.Response(text=text, content_type="application/yaml", headers=headers)

    def _latest_failure(self, page: Page) -> dict[str, Any] | None:
        """An alert links to the list, so the list opens with the step that it is about. No scripted run alerts."""
        for when, key in page.latest_failures:
            if found := self._reader.transcript(key, self._rulebook):
                episode, conversation = found
                marked = row_of(self._reader, self._rule_status, episode).marks
                failures = replace(self._filters, verdict="fail").among(gravest_first(declared(episode)))
                for verdict in sorted(failures, key=lambda each: (each.session, each.rule) in marked):
                    if verdict.matched_by != "run" and verdict.evidence:
                        lines = excerpt(conversation, verdict, verdict.evidence[0 if verdict.wait == "close" else -1])
                        return {"episode": episode, "time": when, "verdict": verdict, "lines": lines}
        return None

    def _missing(self, typed: str) -> web.Response:
        trace_id = typed.lower() if _TRACE_ID.fullmatch(typed.lower()) else ""
        return self._html("missing.html", 404, typed=typed, trace_id=trace_id)

    def _html(self, template: str, status: int = 200, **values: Any) -> web.Response:
        rulebook, filters = self._rulebook, self._filters
        guards = rulebook.guards.of(filters.session) if filters.session in rulebook.sessions else ()
        values["sentence"] = next((guard.sentence for guard in guards if guard.name == filters.rule), "")
        values["policies"] = {name for name, session in rulebook.sessions.items() if session.policy}
        text = render(template, links=self._links, now=self._now, notices=self._notices, filters=filters, **values)
        return web.Response(status=status, text=text, content_type="text/html")


def _redirect(location: str) -> web.Response:
    return web.Response(status=302, headers={"Location": location})
