"""Builds the Dockerfile and runs the result, with no container engine and no image registry.

The base image is stood in for by a minimal Debian with its Python in /usr/local. It needs root, for chroot.
"""

import json
import os
import re
import shlex
import shutil
import ssl
from pathlib import Path

import pytest

from tests import programs, real

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"

# Runs in the container: starts the image's command, waits for its health check, and makes some calls.
VISIT = """
import json, os, subprocess, sys, time
from tokpin import Client

command, health_check = json.loads(sys.argv[1])
assert os.getuid() != 0 and os.statvfs("/").f_flag & os.ST_RDONLY
assert subprocess.run(health_check, stderr=subprocess.DEVNULL).returncode == 1
server = subprocess.Popen(command, stdout=sys.stdout, stderr=sys.stdout)
while subprocess.run(health_check, stderr=subprocess.DEVNULL).returncode:
    assert server.poll() is None
    time.sleep(0.5)
with Client("127.0.0.1:50051", timeout=300) as client:
    for name in ("gpt2", "bert"):
        print(f"{name} counts {client.tokenizer(name).count('Hello, world!')}", flush=True)
print(open(f"/proc/{server.pid}/environ").read().split("\\0"), flush=True)
server.terminate()
sys.exit(server.wait())
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The image's root folder and its configuration."""
    buildah, _, _ = map(programs.require, ("buildah", "debootstrap", "ip"))
    if os.geteuid():
        pytest.skip("building an image without an engine needs root")
    folder = tmp_path_factory.mktemp("image")

    def tool(*arguments):
        storage = [f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        return programs.run(buildah, *storage, *arguments, env=environment, timeout=1500).strip()

    make_base(tool)
    context = shutil.copytree(ROOT, folder / "context", ignore=shutil.ignore_patterns(".git", ".venv*", ".*cache"))
    shutil.copy(real.path("bert"), context / "deploy/image/tokenizers/bert.json")
    arguments = ["--build-arg=BASE=localhost/base", "--build-arg=TOKENIZERS=gpt2 bert.json"]
    tool("build", "--pull-never", "--format=docker", "--tag=tokpin", *arguments, context)
    config = json.loads(tool("inspect", "--type=image", "tokpin"))["Docker"]["config"]
    yield Path(tool("mount", tool("from", "--pull-never", "tokpin"))), config
    shutil.rmtree(folder)  # a few GB


def make_base(tool):
    container = tool("from", "scratch")
    root = tool("mount", container)
    programs.run("debootstrap", "--variant=minbase", "--include=python3,python3-venv,ca-certificates", "bookworm", root)
    programs.run("chroot", root, "/usr/bin/python3", "-m", "venv", "/usr/local")
    # The build downloads as this machine does: with its certificates and its Hugging Face settings.
    shutil.copy(ssl.get_default_verify_paths().cafile or CA_BUNDLE, root + CA_BUNDLE)
    variables = {name: value for name, value in os.environ.items() if re.fullmatch(r"HF_HUB_\w+|PIP_\w*TIMEOUT", name)}
    variables |= {"PIP_CERT": CA_BUNDLE, "SSL_CERT_FILE": CA_BUNDLE, "PATH": "/usr/local/bin:/usr/sbin:/usr/bin"}
    tool("config", *(f"--env={name}={value}" for name, value in variables.items()), container)
    tool("commit", "--rm", container, "base")


def visit(image, *, volumes=(), **variables):
    """Runs VISIT as the image's user, on a read-only root, with no network but loopback."""
    root, config = image
    commands = [config["Entrypoint"] + config["Cmd"], config["Healthcheck"]["Test"][1:]]
    environment = [*config["Env"], *(f"{name}={value}" for name, value in variables.items())]
    visitor = ["env", "-i", *environment, "/opt/tokpin/venv/bin/python", "-c", VISIT, json.dumps(commands)]
    steps = [
        ["ip", "link", "set", "lo", "up"],
        ["mount", "--bind", "-o", "ro", root, root],
        ["mount", "-t", "proc", "proc", root / "proc"],
        *(["mount", "-t", "tmpfs", "tmpfs", f"{root}{path}"] for path in ("/dev/shm", "/tmp", *volumes)),
        ["exec", "chroot", f"--userspec={config['User']}", root, *visitor],
    ]
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return programs.run("unshare", "--mount", "--net", "--pid", "--kill-child", "sh", "-c", script)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="as it is"),
        pytest.param({"volumes": ["/var/lib/tokpin"]}, id="with an empty volume"),
        pytest.param({"TOKPIN_HTTP": "off"}, id="with no HTTP port"),
    ],
)
def test_the_image_counts_with_no_network_and_compiles_nothing(image, options):
    output = visit(image, **options)
    assert "gpt2 counts 4" in output
    assert "bert counts 6" in output
    assert "Compiling" not in output


def test_the_image_takes_the_best_kernels_that_the_cpu_can_run(image):
    best = "x86-64-v3" if " avx2 " in Path("/proc/cpuinfo").read_text() else "generic"
    assert f"NUMBA_CPU_NAME={best}" in visit(image)
    older = visit(image, GLIBC_TUNABLES="glibc.cpu.hwcaps=-AVX2")
    assert "NUMBA_CPU_NAME=generic" in older
    assert "gpt2 counts 4" in older
    assert "Compiling" not in older
