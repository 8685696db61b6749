"""Conversations as JSON, for programs and for the runner."""

import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec.structs import replace

from abs_otel.engine import Judgement, Rulebook
from abs_otel.engine.scripted_runs import RUNNER_SERVICE, announcement
from abs_otel.errors import InputError
from abs_otel.reports.json_output import ConversationOutput, describe
from abs_otel.service.ingest import Receipt, Refusal, Request
from abs_otel.service.rule_status import RuleStatus
from abs_otel.store.listing import MOST_COUNTED
from abs_otel.store.reader import Reader
from abs_otel.telemetry import otlp
from abs_otel.units import format_moment
from abs_otel.web.conversation_list import Page, page_of
from abs_otel.web.reader_thread import ReaderThread


class _Run(msgspec.Struct):
    session: Annotated[str, msgspec.Meta(min_length=1)]
    trace_id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    parent_id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]


def conversation_routes(reader_thread: ReaderThread, rule_status: RuleStatus) -> list[web.RouteDef]:
    async def conversation(request: web.Request) -> web.Response:
        name = request.match_info["id"]
        found = await reader_thread.read(lambda reader: _conversation(reader, rule_status.rulebook, name))
        return (
            json_response(found) if found else json_response({"error": "no conversation has this ID or address"}, 404)
        )

    async def trace(request: web.Request) -> web.Response:
        id = request.match_info["id"].lower()
        return json_response(await reader_thread.read(lambda reader: _trace(reader, rule_status.rulebook, id)))

    async def listing(request: web.Request) -> web.Response:
        try:
            page = await reader_thread.read(lambda reader: page_of(reader, rule_status, request.query, time.time()))
        except InputError as error:
            return json_response({"error": str(error)}, 400)
        return json_response(_listing(page))

    return [
        web.get("/api/conversations", listing),
        web.get(r"/api/conversations/{id:[\s\S]+}", conversation),
        web.get("/api/traces/{id}", trace),
    ]


def run_routes(rule_status: RuleStatus, accept: Callable[[Request], Awaitable[Receipt]]) -> list[web.RouteDef]:
    async def announce(request: web.Request) -> web.Response:
        try:
            run = msgspec.json.decode(await request.read(), type=_Run)
        except (msgspec.DecodeError, UnicodeError) as error:
            return json_response({"error": f"send a JSON object with session, trace_id and parent_id: {error}"}, 400)
        ((signal, body),) = otlp.encode([announcement(run.session, run.trace_id, run.parent_id, time.time_ns())])
        try:
            await accept(Request(signal, "protobuf", body))
        except Refusal as refusal:
            return json_response({"error": str(refusal)}, 503)
        return json_response({"session_loaded": run.session in rule_status.rulebook.sessions})

    return [web.post("/api/runs", announce)]


def _conversation(reader: Reader, rulebook: Rulebook, name: str) -> ConversationOutput | None:
    episodes = reader.episodes(name)
    judgement = reader.judgement(episodes[0].key, rulebook) if episodes else None
    return describe(judgement) if judgement else None


def _listing(page: Page) -> dict[str, Any]:
    rows = [
        {
            "id": row.episode.name,
            "address": row.episode.address,
            "start": format_moment(row.episode.start),
            "closed": row.episode.closed,
            "verdicts": [
                {"session": each.session, "rule": each.rule, "verdict": each.verdict, "applied": each.applied}
                | ({"mark": mark.mark} if (mark := row.marks.get((each.session, each.rule))) else {})
                for each in row.verdicts
            ],
        }
        for row in page.rows
    ]
    total = page.total if page.total <= MOST_COUNTED else None
    before = page.rows[-1].episode.key if page.has_older else None
    return {"conversations": rows, "total": total, "before": before, "searched_all": page.searched_all}


def _trace(reader: Reader, rulebook: Rulebook, trace_id: str) -> dict[str, Any]:
    """`spans` leaves out the runner's own. `complete` says that all that has come is linked up and judged."""
    trace = reader.archive.traces([trace_id]).get(trace_id)
    episodes = reader.episodes_of_trace(trace_id)
    judgements = (reader.judgement(episode.key, rulebook) for episode in episodes)
    return {
        "conversations": [describe(_for_runner(judgement, rulebook)) for judgement in judgements if judgement],
        "spans": sum(bool(parent) for parent, _ in trace.links.values()) if trace else 0,
        "complete": bool(
            trace and trace.is_whole and not trace.held and all(each.steps or each.judged_with for each in episodes)
        ),
    }


def _for_runner(judgement: Judgement, rulebook: Rulebook) -> Judgement:
    """A scripted run compares the steps with its script, whose values are in the session files anyway."""
    if RUNNER_SERVICE not in judgement.conversation.services:
        return judgement
    return replace(judgement, conversation=rulebook.with_named_values(judgement.conversation))


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")
