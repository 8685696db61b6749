"""TLS, tokens, and what a stranger gets."""

import ssl
import stat
import subprocess

import grpc
import httpx
import pytest
import trustme

from tests.faults.wires import body_of
from tests.support.monitor import GRPC_METHODS, MonitorProcess, running_monitor, stored_records
from tests.support.spans import project, turn

SEND, READ = "token-for-sending", "token-for-reading"
PAGES = ["/", "/conversations", "/conversations/c", "/api/conversations/c", "/metrics", "/static/style.css"]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    (folder / "token").write_text(f"{READ}\r\n", encoding="utf-8-sig")
    with running_monitor(folder, project(folder), "--read-token-file=token", env={"ABS_SEND_TOKEN": SEND}) as monitor:
        monitor.post("traces", body_of(turn("c")), Authorization=f"Bearer {SEND}").raise_for_status()
        yield monitor
        assert SEND not in monitor.log
        assert READ not in monitor.log


def over_grpc(channel, *metadata):
    with channel:
        try:
            channel.unary_unary(GRPC_METHODS["traces"])(body_of(turn("grpc")), timeout=30, metadata=metadata)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


@pytest.mark.parametrize("header", ["", "Bearer", f"Bearer {READ}", f"Bearer {SEND}x", SEND, "Basic %"])
def test_sending_needs_the_send_token(guarded, header):
    before = len(stored_records(guarded.data_dir))
    assert guarded.post("traces", body_of(turn("http")), Authorization=header).status_code == 401
    assert over_grpc(grpc.insecure_channel(guarded.grpc), ("authorization", header)) == "UNAUTHENTICATED"
    assert len(stored_records(guarded.data_dir)) == before


def test_the_send_token_works_over_grpc(guarded):
    assert over_grpc(grpc.insecure_channel(guarded.grpc), ("authorization", f"Bearer {SEND}")) == "OK"


@pytest.mark.parametrize("path", PAGES)
def test_reading_needs_the_read_token(guarded, path):
    assert guarded.get(path).status_code == 401
    assert guarded.get(path, headers={"Authorization": f"Bearer {SEND}"}).status_code == 401
    assert guarded.get(path, headers={"Authorization": f"Bearer {READ}"}).status_code == 200
    assert guarded.get(path, auth=("anyone", READ)).status_code == 200


def test_probes_need_no_token(guarded):
    assert [guarded.get(path).text for path in ("/healthz", "/readyz")] == ["ok\n", "ok\n"]


def test_the_data_dir_is_private(guarded):
    paths = [guarded.data_dir, *guarded.data_dir.iterdir()]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_without_a_token_other_sites_are_still_kept_out(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        assert monitor.post("traces", body_of(turn("c")), Origin="https://other.example").is_client_error
        assert monitor.client.post(f"{monitor.web_url}/api/runs", headers={"Origin": "null"}).status_code == 403
        assert stored_records(monitor.data_dir) == []
        assert monitor.get("/conversations", headers={"Host": "other.example"}).status_code == 403
        assert monitor.get("/conversations", headers={"Host": "localhost:1"}).status_code == 200


def test_serving_beyond_loopback_takes_a_token_or_a_flag(tmp_path):
    command = MonitorProcess(tmp_path, project(tmp_path), "--web=0.0.0.0:0").command
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "--allow-open-access" in refused.stderr) == (2, True)


def test_all_three_ports_demand_tls_and_a_client_certificate(tmp_path):
    authority, stranger = trustme.CA(), trustme.CA()
    server, ours, theirs = authority.issue_cert("127.0.0.1"), authority.issue_cert("a"), stranger.issue_cert("a")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.private_key_pem.write_to_path(tmp_path / "key.pem")
    server.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")

    def client(certificate):
        authority.configure_trust(context := ssl.create_default_context())
        if certificate:
            certificate.configure_cert(context)
        return httpx.Client(verify=context, timeout=60)

    def channel(certificate):
        pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes()) if certificate else ()
        return grpc.secure_channel(monitor.grpc, grpc.ssl_channel_credentials(authority.cert_pem.bytes(), *pair))

    flags = "--tls-cert=cert.pem", "--tls-key=key.pem", "--tls-client-ca=ca.pem"
    with running_monitor(tmp_path, project(tmp_path), *flags, client=client(ours), scheme="https") as monitor:
        for certificate in (None, theirs):
            assert over_grpc(channel(certificate)) == "UNAVAILABLE"
            for url in (monitor.http_url, monitor.web_url, monitor.web_url.replace("https", "http")):
                with client(certificate) as outsider, pytest.raises(httpx.TransportError):
                    outsider.get(url)
        assert over_grpc(grpc.insecure_channel(monitor.grpc)) == "UNAVAILABLE"
        assert stored_records(monitor.data_dir) == []

        assert over_grpc(channel(ours)) == "OK"
        monitor.send([("traces", body_of(turn("http")))])
        assert monitor.total("abs_conversations_open") == 2
        assert "Traceback" not in monitor.log
