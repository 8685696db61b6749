"""Marking a failure as handled or as a false alarm, by form and by API."""

import asyncio
import hmac
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from aiohttp import BasicAuth, web

from abs_otel.engine.declaration import declared
from abs_otel.engine.state import Episode
from abs_otel.store import database, marks
from abs_otel.store.reader import Reader
from abs_otel.units import format_moment
from abs_otel.web.api import json_response
from abs_otel.web.links import Links
from abs_otel.web.reader_thread import ReaderThread
from abs_otel.web.rendering import render

FORM_PATH = "/marks"
LONGEST_NOTE = 2000
_NO_RIGHT = "marking needs the mark token, which the monitor takes from ABS_MARK_TOKEN or --mark-token-file"


class _Wish(msgspec.Struct, forbid_unknown_fields=True):
    """With no `session` or `rule`, it is about every failure. A `mark` of null takes marks away."""

    conversation: str
    mark: marks.Kind | None
    session: str = ""
    rule: str = ""
    note: Annotated[str, msgspec.Meta(max_length=LONGEST_NOTE)] = ""


class _RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Marking:
    def __init__(self, folder: Path, thread: ReaderThread, may_mark: Callable[[str], bool], has_token: bool) -> None:
        """`may_mark` is given an Authorization header."""
        self.may_mark, self.has_token = may_mark, has_token
        self.form_key = secrets.token_urlsafe()  # which no other site can read
        self._folder, self._thread = folder, thread

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(FORM_PATH, self._by_form),
            web.post("/api/marks", self._by_api),
            web.get("/api/marks", self._list),
        ]

    async def _by_api(self, request: web.Request) -> web.Response:
        try:
            if not self.may_mark(request.headers.get("Authorization", "")):
                raise _RefusalError(403, _NO_RIGHT)
            episode = await self._mark(msgspec.json.decode(await request.read(), type=_Wish), _user(request))
        except (msgspec.DecodeError, UnicodeError) as error:
            return json_response({"error": f"send a JSON object with conversation and mark: {error}"}, 400)
        except _RefusalError as refusal:
            return json_response({"error": str(refusal)}, refusal.status)
        return json_response(await self._thread.read(lambda reader: _described(reader, [episode])))

    async def _list(self, request: web.Request) -> web.Response:
        name = request.query.get("conversation", "")
        if not (episodes := await self._thread.read(lambda reader: reader.episodes(name))):
            return json_response({"error": "give the ID or address of a stored conversation as `conversation`"}, 404)
        return json_response(await self._thread.read(lambda reader: _described(reader, episodes)))

    async def _by_form(self, request: web.Request) -> web.Response:
        form, links = {key: str(value) for key, value in (await request.post()).items()}, Links("./", None)
        key, token = form.pop("key", "").encode(errors="replace"), form.pop("token", "")
        form["note"] = form.get("note", "").replace("\r\n", "\n")
        try:
            # Browsers say where a request comes from only over TLS and on loopback.
            site = request.headers.get("Sec-Fetch-Site")
            if site != "same-origin" and (site or not hmac.compare_digest(key, self.form_key.encode())):
                raise _RefusalError(
                    403, "the form came from another site, or from before a restart; load its page again"
                )
            if not any(map(self.may_mark, (request.headers.get("Authorization", ""), f"Bearer {token}"))):
                raise _RefusalError(403, _NO_RIGHT)
            wish = msgspec.convert(form | {"mark": form.get("mark") or None}, _Wish)
            episode = await self._mark(wish, _user(request))
        except (_RefusalError, msgspec.ValidationError) as error:
            text = render("not_marked.html", links=links, notices=(), problem=str(error), note=form["note"])
            return web.Response(status=getattr(error, "status", 400), text=text, content_type="text/html")
        return web.Response(
            status=303, headers={"Location": links.conversation(episode, session=wish.session, rule=wish.rule)}
        )

    async def _mark(self, wish: _Wish, by: str) -> Episode:
        episode, new = await self._thread.read(lambda reader: _marks_for(reader, wish, by))
        try:
            await asyncio.to_thread(self._write, episode.key, new, wish.mark is None)
        except sqlite3.Error as error:
            raise _RefusalError(503, f"the store cannot be written ({error}); try again") from error
        return episode

    def _write(self, key: int, chosen: list[marks.Mark], is_removal: bool) -> None:
        with closing(database.open_for_writing(self._folder)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            for mark in chosen:
                if is_removal:
                    marks.clear(db, key, mark.session, mark.rule)
                else:
                    marks.put(db, key, mark)


def _marks_for(reader: Reader, wish: _Wish, by: str) -> tuple[Episode, list[marks.Mark]]:
    """Those to put, or to take away."""
    if not (episodes := reader.episodes(wish.conversation)):
        raise _RefusalError(404, "no stored conversation has this ID or address")
    if len(episodes) > 1:
        raise _RefusalError(409, f"this ID has {len(episodes)} episodes; give the address of one")
    episode, found = episodes[0], []
    offences = {(each.session, each.rule): each for each in episode.counted}
    if wish.mark is None:
        found = list(marks.of_episode(reader.db, episode.key).values())
    else:
        steps = reader.stored_steps(episode.key) if episode.closed else []
        for verdict, own in zip(declared(episode), episode.provisional, strict=True):
            if verdict.verdict == "fail":
                keys = [key for key, _ in own.offending] or [steps[n].key for n in verdict.evidence if n < len(steps)]
                said = verdict.session, verdict.rule, verdict.type, wish.mark, wish.note, by, time.time()
                found.append(marks.Mark(*said, own.trace_id, keys, offences[verdict.session, verdict.rule].offences))
    chosen = [each for each in found if wish.session in ("", each.session) and wish.rule in ("", each.rule)]
    if wish.mark and not chosen:
        raise _RefusalError(409, "this conversation has no such failure, so there is nothing to mark")
    return episode, chosen


def describe_mark(mark: marks.Mark, episode: Episode) -> dict[str, Any]:
    said = {name: getattr(mark, name) for name in ("session", "rule", "mark", "note", "by", "evidence_keys")}
    return {
        "address": episode.address,
        **said,
        "time": format_moment(int(mark.time * 1e9)),
        "current": mark.covers(episode),
    }


def _described(reader: Reader, episodes: list[Episode]) -> dict[str, Any]:
    return {
        "marks": [
            describe_mark(mark, each) for each in episodes for mark in marks.of_episode(reader.db, each.key).values()
        ]
    }


def _user(request: web.Request) -> str:
    """The name of a browser's login. Nothing vouches for it."""
    with suppress(ValueError):
        return str(BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8").login)[:80]
    return ""
