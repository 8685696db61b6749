"""compose.yaml, the Dockerfile and the Kubernetes manifests, as far as they can be checked without running them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from abs_otel.cli.main import main
from abs_otel.service.reloader import Reloader
from tests.support.programs import need
from tests.support.spans import invoke

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    command = [need("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def parse(arguments):
    name, *rest = arguments
    return main.get_command(None, name).make_context(name, rest).params


@pytest.mark.outside
def test_ports_are_published_on_loopback_only(services):
    assert {port.get("host_ip") for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.outside
def test_what_is_mounted_or_built_exists(services):
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    paths = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    paths += [Path(each["build"]["context"], "Dockerfile") for each in services.values() if "build" in each]
    assert paths
    assert [path for path in paths if not path.exists()] == []


@pytest.mark.outside
def test_the_services_point_at_each_other(services):
    mounts = {volume["target"]: volume["source"] for volume in services["monitor"]["volumes"]}
    monitor = parse([mounts.get(word, word) for word in services["monitor"]["command"]])
    assert list(monitor["sessions"].glob("*.abs.yaml"))
    assert parse(services["agent"]["command"])["send_to"] == "http://collector:4318"
    assert services["collector"]["environment"]["ABS_OTLP_ENDPOINT"] == f"http://monitor:{monitor['http'].port}"
    assert f'"monitor:{monitor["web"].port}"' in (ROOT / "dashboards/prometheus/prometheus.yaml").read_text()


def test_the_image_is_not_open_to_readers_by_default(monkeypatch):
    monkeypatch.chdir(ROOT / "tests/data")
    options = parse(json.loads(re.search(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]))
    assert (options["web"].host, options["allow_open_access"]) == ("0.0.0.0", False)


def test_the_kubernetes_manifests_are_valid_and_their_commands_parse():
    files = (ROOT / "examples/kubernetes").glob("*.yaml")
    objects = [each for file in files for each in yaml.safe_load_all(file.read_text())]
    for each in objects:
        kubernetes_validate.validate(each, "1.34", strict=True)
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] != "Service"]
    containers = {container["name"]: container for pod in pods for container in pod["containers"]}
    for name in ("worker", "web"):
        options = parse(containers[name]["args"])
        assert options["web"].port == containers[name]["ports"][0]["containerPort"]
    config = "".join((ROOT / "collector" / Path(flag).name).read_text() for flag in containers["collector"]["args"])
    assert [each["name"] for each in containers["collector"]["env"] if f"env:{each['name']}" not in config] == []


@pytest.mark.parametrize("workload", ["abs-otel-worker", "abs-otel-web"])
@pytest.mark.parametrize("origin", ["init", "examples"])
def test_a_project_loads_with_its_datasets_as_the_kubernetes_recipe_mounts_it(tmp_path, monkeypatch, workload, origin):
    monkeypatch.chdir(tmp_path)
    project = ROOT / "examples" if origin == "examples" else tmp_path
    assert invoke("init").exit_code == 0
    sources = dict(
        re.findall(r"kubectl create configmap (\S+) --from-file=(\S+)", (ROOT / "docs/kafka.md").read_text())
    )
    objects = yaml.safe_load_all((ROOT / "examples/kubernetes/workers.yaml").read_text())
    pod = next(each for each in objects if each["metadata"]["name"] == workload)["spec"]["template"]["spec"]
    (container,), maps = pod["containers"], {volume["name"]: volume["configMap"]["name"] for volume in pod["volumes"]}
    for mount in (each for each in container["volumeMounts"] if each["name"] in maps):
        (folder := Path(f"{tmp_path}/pod{mount['mountPath']}")).mkdir(parents=True)
        # kubectl takes a folder's own files, and none of its subfolders.
        source = project / sources[maps[mount["name"]]]
        for file in filter(Path.is_file, source.iterdir()) if source.is_dir() else [source]:
            shutil.copy(file, folder)
    options = parse([word.replace("/project", f"{tmp_path}/pod/project") for word in container["args"]])
    rulebook, config = Reloader(options["sessions"], options["config_file"]).load()
    assert any(session.rows for session in rulebook.sessions.values())
    assert config.path.is_relative_to(tmp_path / "pod")
