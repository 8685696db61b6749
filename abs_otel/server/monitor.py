"""Puts a monitor together, runs it until it is told to stop, and takes it apart in order."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from abs_otel.engine import Timing, Updates
from abs_otel.server.access import Access, check_senders
from abs_otel.server.admission import Admission
from abs_otel.server.engine_thread import EngineThread
from abs_otel.server.gate_route import GateRoute
from abs_otel.server.http_listener import Address
from abs_otel.server.otlp_receiver import receiving
from abs_otel.server.process import stop_signal, tune_interpreter
from abs_otel.server.stored_engine import StoredEngine
from abs_otel.server.web_port import check_exposure, serving_web, web_view
from abs_otel.service.metrics import Metrics
from abs_otel.service.reloader import Reloader
from abs_otel.service.service import JudgeBuilder, Service
from abs_otel.store.stored_results import StoredResults
from abs_otel.store.writer import Store
from abs_otel.web.api import run_routes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    sessions: Path
    config_file: Path | None
    data_dir: Path
    grpc: Address
    http: Address
    web: Address
    timing: Timing
    access: Access
    judges: JudgeBuilder | None = None


class Monitor(NamedTuple):
    """A running one, with the addresses in use."""

    service: Service
    grpc: Address
    http: Address
    web: Address


@asynccontextmanager
async def running(options: Options, listener: Callable[[Updates], None] | None = None) -> AsyncIterator[Monitor]:
    check_exposure(options.web, options.access)
    for flag, address in (("--grpc", options.grpc), ("--http", options.http)):
        check_senders(flag, address.host, options.access)
    reloader = Reloader(options.sessions, options.config_file)
    rulebook, config = reloader.start()
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(Store(options.data_dir)))
        results = stack.enter_context(closing(StoredResults(store.folder)))
        stack.callback(results.drop_sent, store.db)
        service = Service(rulebook, config, options.timing, store.counters, store.folder, options.judges, results)
        service.listeners += [listener] if listener else []
        stack.callback(service.close)
        thread = stack.enter_context(EngineThread(StoredEngine(store, service, results)))
        admission = Admission(thread.accept, lambda: service.rulebook.settings.limits, thread.refused, thread.lag)
        gate = stack.enter_context(closing(GateRoute(lambda: service.rulebook, options.access)))
        receiver = receiving(admission, options.grpc, options.http, options.access, gate.handle)
        grpc, http = await stack.enter_async_context(receiver)

        metrics = Metrics(service.status, reloader, store.size)
        metrics.store_limit(lambda: store.size_limit)
        metrics.refusals(admission.refusals.copy)
        metrics.families(service.releases.collect)
        gate.add_metrics(metrics)
        metrics.gauge("abs_backlog_bytes", "Bytes of requests that are not yet answered.", lambda: admission.backlog)
        metrics.gauge("abs_backlog_seconds", "How long the oldest request has been waiting.", thread.lag)
        view = web_view(
            store.folder, service.status, reloader, options.access, "Telemetry is being refused", lambda: thread.trouble
        )
        routes = [*stack.enter_context(view), *run_routes(service.status, thread.accept)]
        web = await stack.enter_async_context(
            serving_web(
                options.web, options.access, admission.limits, metrics, routes, lambda: thread.trouble, thread.sickness
            )
        )
        stack.callback(reloader.watch(service.use).cancel)
        tune_interpreter()
        yield Monitor(service, grpc, http, web)


async def serve(options: Options) -> None:
    stop = stop_signal()
    async with running(options) as monitor:
        scheme = "https" if options.access.tls else "http"
        log.info("Guarding %s; the store is in %s", monitor.service.rulebook, options.data_dir)
        log.info("OTLP: gRPC on %s, HTTP and /v1/gate on %s://%s", monitor.grpc, scheme, monitor.http)
        log.info("Pages and /metrics: %s://%s", scheme, monitor.web)
        await stop.wait()
        log.info("Stopping: answering the requests in flight")
