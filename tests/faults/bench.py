"""A monitor's store, engine and OTLP ports in the test's own process, where it starts at once and can be altered."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager, suppress

import httpx
import msgspec
import zstandard

from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook, Timing, counters
from abs_otel.reports.json_output import describe
from abs_otel.server.access import Access
from abs_otel.server.admission import Admission
from abs_otel.server.engine_thread import EngineThread
from abs_otel.server.http_listener import Address
from abs_otel.server.otlp_receiver import receiving
from abs_otel.server.stored_engine import StoredEngine
from abs_otel.service.ingest import Request
from abs_otel.service.service import Service
from abs_otel.spec import load_config, load_sessions
from abs_otel.store.reader import Reader
from abs_otel.store.writer import Store
from abs_otel.telemetry.otlp import encode
from tests.support.monitor import wait_for
from tests.support.spans import SESSION, outcomes, project, replay_json

HOUR = 3600


class _PausingThread(EngineThread):
    def __init__(self, engine):
        super().__init__(engine)
        self.turns = threading.Lock()

    def _turn(self):
        with self.turns:
            super()._turn()


class Bench:
    """Conversations close only when `skip` moves the clock, so nothing depends on the machine's speed."""

    def __init__(self, engine, thread):
        self.thread, self.service, self.store, self.clock = thread, engine.service, engine.store, engine.clock
        self.data_dir = self.store.folder
        self.admission = Admission(
            thread.accept, lambda: self.service.rulebook.settings.limits, thread.refused, thread.lag
        )

    def send(self, records):
        return [self.accept(Request(signal, "protobuf", body)) for signal, body in encode(records)]

    def accept(self, request):
        return asyncio.run(asyncio.wait_for(self.thread.accept(request), 60))

    def paused(self):
        """Holds the engine's thread between two transactions."""
        return self.thread.turns

    def skip(self, seconds=2 * HOUR):
        """Returns when all that falls due in that time is done."""

        def is_done():
            with self.paused():
                return not (archive.due_traces(clock.now, 1) or archive.due_conversations(clock.now, 1))

        clock, archive = self.clock, self.store.archive
        with self.paused():
            clock.now += seconds
        wait_for(is_done, what="what is due to be done")

    def count(self, *key):
        return self.service.counters.get(*key).count

    def verdicts(self):
        """The counters that are not 0, by (rule, verdict)."""
        found = self.service.counters.of(counters.VERDICTS)
        return {(rule, verdict): each.count for (_, rule, _, verdict, _), each in found}

    def conversation(self, name):
        with closing(Reader(self.data_dir)) as reader:
            judgements = [reader.judgement(episode.key, self.service.rulebook) for episode in reader.episodes(name)]
        return msgspec.json.decode(msgspec.json.encode(describe(judgements[0]))) if any(judgements) else None

    def outcomes(self, name):
        return outcomes(self.conversation(name))

    @contextmanager
    def ports(self):
        loop, stack, free = asyncio.new_event_loop(), AsyncExitStack(), Address("127.0.0.1", 0)
        with ThreadPoolExecutor(1) as thread, httpx.Client(timeout=60) as self.client:
            thread.submit(loop.run_forever)
            try:
                opening = stack.enter_async_context(receiving(self.admission, free, free, Access()))
                self.grpc, self.http = map(str, asyncio.run_coroutine_threadsafe(opening, loop).result())
                yield
            finally:
                asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
                loop.call_soon_threadsafe(loop.stop)
        loop.close()

    def post(self, signal, body):
        headers = {"Content-Type": "application/x-protobuf"}
        return self.client.post(f"http://{self.http}/v1/{signal}", content=body, headers=headers)


@contextmanager
def bench(folder, config="", *, session=SESSION, live="[]", idle_timeout=HOUR, ask=None, ports=False):
    """`config` goes under `monitor:`. A second bench on the same folder is a restart."""
    sessions = load_sessions(project(folder, session, config, live))
    loaded = load_config(folder / "abs.config.yaml")
    rulebook = Rulebook(sessions, loaded.monitor, load_model)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(folder / "data")))
        service = Service(rulebook, loaded, Timing(idle_timeout, 100), store.counters, store.folder, lambda _: ask)
        engine = StoredEngine(store, stack.enter_context(closing(service)))
        made = Bench(engine, stack.enter_context(_PausingThread(engine)))
        if ports:
            stack.enter_context(made.ports())
        yield made


def replayed(folder, source="data"):
    """The conversations of a bench's store, by ID."""
    found = replay_json(folder / "refund.abs.yaml", folder / source, "--config-file", folder / "abs.config.yaml")
    return {each["id"]: each for each in found}


def with_frames_opened(data):
    """The bytes, and what every zstd frame among them holds."""
    parts = [data]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with suppress(zstandard.ZstdError):
            parts.append(
                zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() : frame.end() + 9999])
            )
    return b"".join(parts)


def on_disk(folder):
    """All that can be got out of the files, whether or not a row still owns it."""
    parts = [with_frames_opened(b"".join(path.read_bytes() for path in folder.iterdir()))]
    # A frame that spans pages is whole only in its row.
    with closing(Reader(folder)) as reader:
        for (table,) in reader.db.execute(
            "SELECT name FROM sqlite_schema WHERE rootpage AND type = 'table'"
        ).fetchall():
            cells = (cell for row in reader.db.execute(f"SELECT * FROM {table}") for cell in row if type(cell) is bytes)
            parts += (zstandard.decompress(cell) if cell.startswith(zstandard.FRAME_HEADER) else cell for cell in cells)
    return b"".join(parts)
