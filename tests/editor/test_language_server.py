"""The real server, over its standard input and output."""

import asyncio
import sys

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from abs_otel.telemetry.otlp import encode
from tests.support.spans import turn

POLICY = "policy: P\nguards:\n  - type: require\n    match: { target: get_order }\n    that: \"'😀' == argz.\"\n"


def test_it_checks_as_one_types_and_offers_what_the_traffic_has(tmp_path):
    async def edit():
        client, published = LanguageClient("test", "1"), asyncio.Queue()
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params.diagnostics))
        await client.start_io(sys.executable, "-m", "abs_otel", "lsp", "--stdio", "traces.pb", cwd=tmp_path)
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())
        uri = (tmp_path / "not saved.policy.yaml").as_uri()
        item = types.TextDocumentItem(uri, "yaml", 1, POLICY.replace("argz.", "argz.a"))
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        (mistake,) = await published.get()
        assert "Did you mean `args`?" in mistake.message
        assert mistake.range == types.Range(types.Position(4, 19), types.Position(4, 23))
        change = types.TextDocumentContentChangePartial(mistake.range, "args")
        client.text_document_did_change(
            types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, uri), [change])
        )
        assert not await published.get()
        where = types.TextDocumentIdentifier(uri), types.Position(4, 24)
        while not (offered := await client.text_document_completion_async(types.CompletionParams(*where))):
            await asyncio.sleep(0.1)
        assert [each.label for each in offered] == ["order_id"]
        hover = await client.text_document_hover_async(types.HoverParams(where[0], types.Position(4, 21)))
        assert "The step's arguments" in hover.contents.value
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()

    (tmp_path / "traces.pb").write_bytes(encode(turn("c"))[0][1])
    asyncio.run(asyncio.wait_for(edit(), 20))
