"""The web view's routes. A page is read and rendered on the reader's thread, so it never holds up the ports."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from abs_otel.engine.declaration import declared, with_pending
from abs_otel.errors import InputError
from abs_otel.service.rule_status import RuleStatus
from abs_otel.store.listing import Rows
from abs_otel.store.reader import Reader
from abs_otel.web import regression_session
from abs_otel.web.evidence import evidence, excerpt, gravest_first
from abs_otel.web.filters import VERDICT_CHOICES, Filters, find, known_rules
from abs_otel.web.links import Links
from abs_otel.web.overview import overview, scores
from abs_otel.web.reader_thread import ReaderThread
from abs_otel.web.rendering import render

Notices = Callable[[], Sequence[str]]

_TRACE_ID = re.compile("[0-9a-f]{32}")


def page_routes(thread: ReaderThread, rule_status: RuleStatus, notices: Notices) -> list[web.AbstractRouteDef]:
    """`notices` gives a sentence for each thing that is wrong with the monitor itself. Every page shows them."""

    def handler(page: Callable[[_Visit], web.Response]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            now = notices()
            return await thread.read(lambda reader: page(_Visit(request, reader, rule_status, now)))

        return handle

    return [
        web.get("/", handler(_Visit.sessions)),
        web.get("/conversations", handler(_Visit.conversations)),
        web.get(r"/conversations/{id:[\s\S]+}", handler(_Visit.by_id)),
        web.get("/episodes/{key:[0-9]{1,18}}", handler(_Visit.by_key)),
        web.get("/traces/{id}", handler(_Visit.by_trace)),
        web.get("/find", handler(_Visit.search)),
        web.static("/static", Path(__file__).parent / "static"),
    ]


class _Visit:
    def __init__(self, request: web.Request, reader: Reader, rule_status: RuleStatus, notices: Sequence[str]) -> None:
        self._path, self._query, self._filters = request.match_info, request.query, Filters.of(request.query)
        self._reader, self._rule_status, self._rulebook = reader, rule_status, rule_status.rulebook
        self._links = Links.seen_from(request.rel_url.raw_path, self._rulebook.settings.trace_url)
        self._now, self._notices = time.time(), notices

    def sessions(self) -> web.Response:
        return self._html("sessions.html", overview=overview(self._rule_status, self._now))

    def conversations(self) -> web.Response:
        filters, before, problem = self._filters, self._query.get("before", ""), ""
        try:
            rows, older = find(self._reader, self._rule_status, filters, before, self._now)
        except InputError as error:
            rows, older, problem = [], "", str(error)
        rules = known_rules(self._rule_status)
        scored = (score for rule, score in scores(self._rule_status).items() if filters.fits(*rule))
        return self._html(
            "conversations.html",
            400 if problem else 200,
            filters=filters,
            sessions=list(dict.fromkeys([*self._rulebook.sessions, *(session for session, _ in rules)])),
            rules=list(dict.fromkeys(rule for session, rule in rules if filters.session in ("", session))),
            verdicts=VERDICT_CHOICES,
            problem=problem,
            rows=[(at, with_pending(episode, self._rulebook)) for at, episode in rows],
            before=before,
            older=older,
            latest=self._latest_failure(rows) if filters.verdict == "fail" and not before else None,
            counted=sum(score.counts[filters.verdict] for score in scored),
        )

    def by_id(self) -> web.Response:
        episodes = self._reader.episodes(self._path["id"])
        return self._conversation(episodes[0].key) if episodes else self._missing(self._path["id"])

    def by_key(self) -> web.Response:
        return self._conversation(int(self._path["key"]))

    def by_trace(self) -> web.Response:
        return self._trace(self._path["id"])

    def search(self) -> web.Response:
        typed = self._query.get("id", "")
        if episodes := self._reader.episodes(typed) or self._reader.episodes(typed.strip()):
            return _redirect(self._links.conversation(episodes[0]) + "#evidence")
        return self._trace(typed.strip())

    def _trace(self, typed: str) -> web.Response:
        trace_id = typed.lower()
        episodes = [episode for episode in self._reader.episodes_of_trace(trace_id) if episode.steps]
        if len(episodes) != 1:
            episodes = [with_pending(episode, self._rulebook) for episode in episodes]
            return self._html("trace.html", trace_id=trace_id, episodes=episodes) if episodes else self._missing(typed)
        here = (each.verdict for each in episodes[0].provisional if each.trace_id == trace_id)
        failure = next((verdict for verdict in gravest_first(here) if verdict.verdict == "fail"), None)
        about = {"session": failure.session, "rule": failure.rule} if failure else {}
        return _redirect(self._links.conversation(episodes[0], **about) + "#evidence")

    def _conversation(self, key: int) -> web.Response:
        if (found := self._reader.transcript(key, self._rulebook)) is None:
            return self._missing(self._path.get("id", ""))
        episode, conversation = found
        at = re.fullmatch("[0-9]{1,9}", self._query.get("step", ""))
        view = evidence(episode, conversation, self._rulebook, self._filters, int(at[0]) - 1 if at else None)
        if "download" not in self._query:
            others = self._reader.siblings(episode)
            return self._html("conversation.html", view=view, others=others, obstacle=regression_session.obstacle(view))
        try:
            name, text = regression_session.session_file(view, self._rulebook)
        except InputError as error:
            return self._html("no_test.html", 422, episode=episode, problem=str(error))
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return web.Response(text=text, content_type="application/yaml", headers=headers)

    def _latest_failure(self, rows: Rows) -> dict[str, Any] | None:
        """An alert links to the list, so the list opens with the step that it is about. No scripted run alerts."""
        for position, listed in rows:
            if found := self._reader.transcript(listed.key, self._rulebook):
                episode, conversation = found
                for verdict in self._filters.among(gravest_first(declared(episode))):
                    if verdict.matched_by != "run" and verdict.evidence:
                        lines = excerpt(conversation, verdict)
                        return {"episode": episode, "time": position.time, "verdict": verdict, "lines": lines}
        return None

    def _missing(self, typed: str) -> web.Response:
        trace_id = typed.lower() if _TRACE_ID.fullmatch(typed.lower()) else ""
        return self._html("missing.html", 404, typed=typed, trace_id=trace_id)

    def _html(self, template: str, status: int = 200, **values: Any) -> web.Response:
        rulebook = self._rulebook
        values["sentences"] = {(name, guard.name): guard.sentence for name, guard, _ in rulebook.reachable()}
        values["policies"] = {name for name, session in rulebook.sessions.items() if session.policy}
        text = render(template, links=self._links, now=self._now, notices=self._notices, **values)
        return web.Response(status=status, text=text, content_type="text/html")


def _redirect(location: str) -> web.Response:
    return web.Response(status=302, headers={"Location": location})
