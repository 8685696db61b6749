"""`abs-otel lsp`: the Language Server Protocol for session, policy and config files."""

import asyncio
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from abs_otel.editor import assistance
from abs_otel.editor.cursor import Cursor, cursor_at
from abs_otel.editor.draft import Draft
from abs_otel.editor.seen_in_traffic import Seen
from abs_otel.editor.session_run import Progress, run_session
from abs_otel.errors import InputError
from abs_otel.spec import Problem
from abs_otel.spec.loading import find_config
from abs_otel.spec.yaml_reader import YamlMap, read_text

_PAUSE = 0.15  # in typing, after which a file is checked
_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.Value,
    "variable": types.CompletionItemKind.Variable,
    "function": types.CompletionItemKind.Function,
}


class _Server(LanguageServer):
    def __init__(self, config_file: Path | None) -> None:
        super().__init__("abs-otel", version("abs-otel"))
        self.config_file, self.seen = config_file, Seen()
        self.open_uris: set[str] = set()

    def draft(self, uri: str, *, saved: bool = False) -> Draft:
        path = Path(to_fs_path(uri) or uri)
        is_open = not saved and uri in self.open_uris
        text = self.workspace.get_text_document(uri).source if is_open else read_text(path)
        return Draft(path, text, self.config_file or find_config(path.parent))

    def cursor(self, where: Any) -> Cursor | None:
        document = self.workspace.get_text_document(where.text_document.uri)
        return cursor_at(self.draft(where.text_document.uri), document.offset_at_position(where.position))

    async def check(self, uri: str) -> None:
        def current() -> str | None:
            return self.workspace.get_text_document(uri).source if uri in self.open_uris else None

        text = current()
        await asyncio.sleep(_PAUSE)
        if text is None or text != current():
            return
        draft = self.draft(uri)
        problems = await asyncio.to_thread(lambda: draft.problems)
        if text == current():
            self.publish(uri, [self._diagnostic(uri, draft, problem) for problem in problems])

    def publish(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))

    def _diagnostic(self, uri: str, draft: Draft, problem: Problem) -> types.Diagnostic:
        document = self.workspace.get_text_document(uri)
        line = max(0, min(draft.line_of(problem), len(document.lines)) - 1)
        text = document.lines[line].rstrip() if document.lines else ""
        column = problem.location.column if draft.line_of(problem) else 0
        start = column - 1 if column else len(text) - len(text.lstrip(" -"))
        end = start + len(re.findall(r"\w+|.|$", text[start:])[0]) if column else len(text)
        units = document.position_codec.client_num_units
        severity = types.DiagnosticSeverity.Warning if problem.warning else types.DiagnosticSeverity.Error
        where = types.Range(types.Position(line, units(text[:start])), types.Position(line, units(text[:end])))
        return types.Diagnostic(where, draft.words_for(problem), severity, source="abs-otel")


def serve(config_file: Path | None, look_at_traffic: Callable[[], Seen]) -> None:
    """On standard input and output, until the editor says to stop."""
    server = _Server(config_file)

    @server.feature(types.INITIALIZED)
    async def initialized(_: Any) -> None:
        try:
            server.seen = await asyncio.to_thread(look_at_traffic)
        except InputError as error:
            server.window_show_message(
                types.ShowMessageParams(types.MessageType.Warning, f"No traffic was read: {error}")
            )

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    async def opened(params: types.DidOpenTextDocumentParams) -> None:
        server.open_uris.add(params.text_document.uri)
        await server.check(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    async def changed(params: types.DidChangeTextDocumentParams) -> None:
        await server.check(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def saved(_: Any) -> None:
        """The files are checked against each other as they are saved."""
        await asyncio.gather(*map(server.check, list(server.open_uris)))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.open_uris.discard(params.text_document.uri)
        server.publish(params.text_document.uri, [])

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["{", ".", " ", "'"]))
    def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        cursor = server.cursor(params)
        return [_item(each, n) for n, each in enumerate(assistance.completions(cursor, server.seen))] if cursor else []

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        text = assistance.help_at(cursor) if (cursor := server.cursor(params)) else ""
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def define(params: types.DefinitionParams) -> types.Location | None:
        if not ((cursor := server.cursor(params)) and (found := assistance.definition(cursor))):
            return None
        uri = params.text_document.uri if found[0] == cursor.draft.path else found[0].resolve().as_uri()
        return types.Location(uri, types.Range(start := types.Position(found[1], 0), start))

    @server.feature("abs/sessions")
    def sessions(params: Any) -> list[dict[str, Any]]:
        """Those that can be run, each with its line from 1. One with a mistake is among them."""
        try:
            draft = server.draft(params.uri)
        except InputError:
            return []
        named = (each for each in draft.documents if isinstance(each, YamlMap) and each.get("session") is not None)
        return [
            {"name": each.typed.get("session", str(each["session"])), "line": each.locations["session"].line}
            for each in named
        ]

    @server.feature("abs/run")
    async def run(params: Any) -> Any:
        """Plays the session as it is saved, and gives its last `Progress`."""
        try:
            last = [
                each async for each in run_session(server.draft(params.uri, saved=True), params.name, params.flags)
            ][-1]
        except InputError as error:
            last = Progress([], True, False, str(error))
        return msgspec.to_builtins(last)

    server.start_io()


def _item(completion: assistance.Completion, rank: int) -> types.CompletionItem:
    return types.CompletionItem(
        completion.text,
        kind=_KINDS[completion.kind],
        documentation=types.MarkupContent(types.MarkupKind.Markdown, completion.help) if completion.help else None,
        insert_text=f"{completion.text}: " if completion.kind == "key" else completion.text,
        sort_text=f"{rank:04}",
    )
