"""Compiled kernels on disk. Each run is a new process, with one small kernel."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import logging
from tokpin_core.kernels.jit import entry

@entry
def shifted(number: int) -> int:
    return number + 0x1234567

logging.basicConfig(level="INFO")
print(shifted(1))
"""


@pytest.fixture
def compilations(tmp_path):
    """Runs the program in so many processes at once, checks their answers, and tells how many had to compile."""
    (program := tmp_path / "program.py").write_text(PROGRAM)

    def run(processes=1):
        options = {"env": os.environ | {"TOKPIN_CACHE": str(tmp_path / "cache")}, "text": True}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started = [subprocess.Popen([sys.executable, program], **options, **pipes) for _ in range(processes)]
        outputs = [process.communicate() for process in started]
        assert [answer for answer, _ in outputs] == [f"{0x1234568}\n"] * processes, outputs
        return sum("Compiling" in log for _, log in outputs)

    return run


def test_racing_processes_compile_once(compilations):
    assert compilations(processes=3) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda data: data.replace(b"\x67\x45\x23\x01", b"\x66\x45\x23\x01"), lambda data: data[:100]],
    ids=["a flipped bit in the machine code", "cut off"],
)
def test_a_damaged_file_is_compiled_again_and_mended(compilations, tmp_path, damage):
    compilations()
    (file,) = (tmp_path / "cache").rglob("*.kernel")
    file.write_bytes(damage(file.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_a_folder_that_cannot_be_made_costs_only_a_compilation(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert compilations() == 1
