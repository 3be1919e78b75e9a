"""The files under deploy/ and docker-compose.yml, checked by the programs that read them."""

import json
import re
import shutil
import urllib.parse
import urllib.request
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests import programs, real
from tests.servers import serve
from tokpin import Client, TokpinError
from tokpin_server.cli.serve import serve as serve_command

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"


@pytest.fixture(scope="module")
def manifests():
    rendered = programs.run(programs.require("kubectl"), "kustomize", DEPLOY / "kubernetes")
    return {each["kind"]: each for each in yaml.safe_load_all(rendered)}


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_manifests_fit_the_schemas(manifests, version):
    assert set(manifests) == {"ConfigMap", "Deployment", "HorizontalPodAutoscaler", "PodDisruptionBudget", "Service"}
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, version, strict=True)


def test_manifests_agree_with_each_other(manifests):
    pod = manifests["Deployment"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    service = manifests["Service"]["spec"]
    assert service["selector"] == pod["metadata"]["labels"]
    assert manifests["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert [each["port"] for each in service["ports"]] == [each["containerPort"] for each in container["ports"]]
    variables = {each["name"]: each["value"] for each in container["env"]}
    stopping = int(variables["TOKPIN_DRAIN_SECONDS"]) + int(variables["TOKPIN_GRACE_SECONDS"])
    assert stopping < pod["spec"]["terminationGracePeriodSeconds"]


def test_every_variable_is_one_that_the_server_reads():
    files = [ROOT / "Dockerfile", ROOT / "docker-compose.yml", ROOT / "docs/deploy.md"]
    files += [*DEPLOY.rglob("*.yaml"), *DEPLOY.rglob("*.py")]
    used = {name for file in files for name in re.findall(r"TOKPIN_[A-Z_]+", file.read_text("utf-8"))}
    assert used - {each.envvar for each in serve_command.params} == {"TOKPIN_CACHE"}  # the engine reads that one


def test_compose_publishes_on_loopback_only_and_mounts_what_exists():
    rendered = programs.run(programs.require("docker-compose"), "config", "--format", "json", cwd=ROOT)
    services = json.loads(rendered)["services"].values()
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}
    mounted = [each["source"] for service in services for each in service["volumes"] if each["type"] == "bind"]
    assert mounted
    assert [path for path in mounted if not Path(path).exists()] == []


def test_each_alert_fires_when_it_should():
    tests = DEPLOY / "prometheus/alerts.test.yml"
    programs.run(programs.require("promtool"), "test", "rules", tests)
    assert [rule["alert"] for rule in alert_rules() if rule["alert"] not in tests.read_text()] == []


def alert_rules():
    return yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboards/tokpin.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        yield target["expr"].replace("$instance", ".*").replace("$method", "Count").replace("$__rate_interval", "1m")


@pytest.mark.slow
def test_prometheus_scrapes_what_the_alerts_and_the_dashboard_need(tmp_path):
    prometheus = programs.require("prometheus")
    address = f"127.0.0.1:{programs.free_ports(1)[0]}"

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.urlopen(url, timeout=30) as response:
            return [each for each in json.load(response)["data"]["result"] if each["value"][1] != "NaN"]

    with serve(real.source("gpt2"), workers=2) as server, Client(server.address) as client:
        # Only the target changes: Compose's name for the server means nothing here.
        config = shutil.copytree(DEPLOY / "prometheus", tmp_path / "config") / "prometheus.yml"
        config.write_text(config.read_text().replace("tokpin:8051", server.http.removeprefix("http://")))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"]

        def pin_alert_after_some_calls():
            assert client.tokenizer("gpt2").count("Hello, world!") == 4
            with pytest.raises(TokpinError):
                client.tokenizer(f"gpt2@sha256:{'0' * 64}")
            return query('ALERTS{alertname="TokpinPinFailures", alertstate="firing"}')

        with programs.running(prometheus, *flags, log=tmp_path / "log"):
            programs.eventually(pin_alert_after_some_calls)
            series = {each for rule in alert_rules() for each in re.findall(r"tokpin_\w+(?:\{.*?\})?", rule["expr"])}
            assert [each for each in (*series, *dashboard_queries()) if not query(each)] == []
