"""Who may send and who may read."""

import base64
import hmac
import ipaddress
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from abs_otel.errors import InputError

NO_WEB_PAGES = "web pages may not post here; send their telemetry through a Collector"
SEND_TOKEN_NEEDED = "the send token is missing or wrong; set the header `Authorization: Bearer <token>`"


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    client_ca: Path | None = None  # if set, every client must show a certificate that it signed

    def for_http(self) -> ssl.SSLContext:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, self.key, password="")
            if self.client_ca:
                context.load_verify_locations(self.client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except OSError as error:
            raise InputError(
                f"cannot use the TLS files ({error}); --tls-cert, --tls-key and --tls-client-ca take PEM files, "
                "and the key must be the certificate's own, with no password"
            ) from None
        return context

    def for_grpc(self) -> grpc.ServerCredentials:
        authority = self.client_ca.read_bytes() if self.client_ca else None
        pair = self.key.read_bytes(), self.certificate.read_bytes()
        return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)


@dataclass(frozen=True)
class Access:
    send_token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    tls: Tls | None = None
    open_access: bool = False  # the ports may be used beyond loopback with no token
    mark_token: str | None = field(default=None, repr=False)

    def may_read(self, authorization: str | None) -> bool:
        return holds(authorization, self.read_token) or bool(self.mark_token and holds(authorization, self.mark_token))

    def may_mark(self, authorization: str | None) -> bool:
        """With no token at all, the pages are served only on the machine itself, whose users may do anything."""
        return holds(authorization, self.mark_token) if self.mark_token else not (self.read_token or self.open_access)


def holds(authorization: str | None, token: str | None) -> bool:
    """Whether the header has the token: as a bearer token or, from a browser's login, as the password."""
    if token is None:
        return True
    scheme, _, credentials = (authorization or "").strip().partition(" ")
    offered = credentials.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            offered = base64.b64decode(offered).partition(b":")[2]
        except ValueError:
            return False
    return scheme.lower() in ("bearer", "basic") and hmac.compare_digest(offered, token.encode())


def check_senders(flag: str, host: str, access: Access) -> None:
    if not (is_loopback(host) or access.send_token or access.open_access or (access.tls and access.tls.client_ca)):
        raise InputError(
            f"{flag} on {host} would take spans from anyone who can reach it, who could then make up or hide a "
            "violation; set a send token (ABS_SEND_TOKEN or --send-token-file), or pass --allow-open-access"
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
