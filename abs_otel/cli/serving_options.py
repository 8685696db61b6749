"""What the commands that keep running share: their ports, timing, brokers, access and log."""

import functools
import logging
import os
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from aiohttp.http import HttpProcessingError

from abs_otel.cli.shared_options import DURATION, Parsed
from abs_otel.engine import Timing
from abs_otel.errors import InputError
from abs_otel.server.access import Access, Tls
from abs_otel.server.http_listener import Address

Command = Callable[..., Any]
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def address_option(name: str, default: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(name, type=Parsed("host:port", Address.parse), default=default, show_default=True, help=purpose)


grpc_option = address_option("--grpc", "127.0.0.1:4317", "Where to receive OTLP over gRPC.")
http_option = address_option("--http", "127.0.0.1:4318", "Where to receive OTLP over HTTP.")
web_option = address_option("--web", "127.0.0.1:9464", "Where to serve /metrics, health and the pages.")


def timing_options(idle_timeout: str = "10m", settle: str = "10s") -> Callable[[Command], Command]:
    """Passes `timing`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--idle-timeout",
            type=DURATION,
            default=idle_timeout,
            show_default=True,
            help="A conversation closes after this long with no new record.",
        )
        @click.option(
            "--settle",
            type=DURATION,
            default=settle,
            show_default=True,
            help="How long a trace must be quiet before something missing from it counts as missing.",
        )
        @functools.wraps(command)
        def with_timing(idle_timeout: float, settle: float, **rest: Any) -> Any:
            if not idle_timeout:
                raise click.BadParameter("it must be more than 0", param_hint="--idle-timeout")
            return command(timing=Timing(idle_timeout, settle), **rest)

        return with_timing

    return decorate


def kafka_options(*, required: bool) -> Callable[[Command], Command]:
    """Passes `brokers`, `group` and `kafka_config`."""
    brokers = click.option("--brokers", metavar="HOST:PORT,...", required=required, help="Kafka's bootstrap servers.")
    group = click.option(
        "--group", default="abs-otel", show_default=True, help="The workers' group, and the prefix of their topics."
    )
    properties = click.option(
        "--kafka-config",
        type=click.Path(path_type=Path),
        help="A file of librdkafka properties, for SASL and TLS. Or set ABS_KAFKA_SASL_USERNAME and the like.",
    )
    return lambda command: brokers(group(properties(command)))


def access_options(command: Command) -> Command:
    """Passes `access`. Tokens are never flags, which other users of the machine can read."""

    @click.option("--send-token-file", type=_FILE, help="The token that senders need. Or set ABS_SEND_TOKEN.")
    @click.option("--read-token-file", type=_FILE, help="The token for pages and /metrics. Or set ABS_READ_TOKEN.")
    @click.option("--mark-token-file", type=_FILE, help="The token for marking failures. Or set ABS_MARK_TOKEN.")
    @click.option("--allow-open-access", is_flag=True, help="Serve and receive beyond loopback with no token.")
    @click.option("--tls-cert", type=_FILE, help="A PEM certificate chain: every port then speaks TLS.")
    @click.option("--tls-key", type=_FILE, help="Its key.")
    @click.option("--tls-client-ca", type=_FILE, help="Require client certificates that this CA signed.")
    @functools.wraps(command)
    def with_access(**values: Any) -> Any:
        certificate, key, client_ca = (values.pop(name) for name in ("tls_cert", "tls_key", "tls_client_ca"))
        if (certificate or key or client_ca) and not (certificate and key):
            raise click.UsageError("TLS needs both --tls-cert and --tls-key")
        access = Access(
            _token(values.pop("send_token_file"), "ABS_SEND_TOKEN"),
            _token(values.pop("read_token_file"), "ABS_READ_TOKEN"),
            Tls(certificate, key, client_ca) if certificate else None,
            values.pop("allow_open_access"),
            _token(values.pop("mark_token_file"), "ABS_MARK_TOKEN"),
        )
        if access.mark_token and access.mark_token in (access.read_token, access.send_token):
            raise InputError("the mark token must differ from the read token and the send token")
        _allow_many_connections()
        return command(access=access, **values)

    return with_access


def _token(file: Path | None, variable: str) -> str | None:
    if file is None:
        token = os.environ.get(variable, "").strip()
    elif not (token := file.read_text(encoding="utf-8-sig", errors="replace").strip()):
        raise InputError(f"{file} is empty; put the token in it")
    # No sender could put anything else in a header.
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{file or variable} must hold only the token: one line of ASCII, not saved as UTF-16")
    return token or None


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 files is less than the ports may take, and the store needs some too."""
    with suppress(ValueError):  # macOS reports a hard limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def start_logging(level: int = logging.INFO) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("abs_otel").setLevel(level)
    # It logs a traceback for each stranger who speaks something other than HTTP.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))
