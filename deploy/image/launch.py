#!/opt/tokpin/venv/bin/python
"""The image's `tokpin` command: the usual one, with the kernels and tokenizers that were baked in."""

import os
import subprocess
import sys
from pathlib import Path

from tokpin_core.errors import EngineError, NotFoundError, PinMismatchError
from tokpin_core.store import Store

HOME = Path(__file__).resolve().parent
BAKED_STORE = HOME / "store"
CPU_TARGETS = HOME / "cpu-targets"


def target_settings(target: str) -> dict[str, str]:
    """With no features named, Numba would add those of this CPU, and miss the cache on any other."""
    return {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": ""}


def choose_target() -> None:
    """The first baked level that this CPU has, as glibc tells it. With none, Numba compiles for this CPU."""
    levels = subprocess.run(["ld.so", "--help"], capture_output=True, text=True).stdout
    usable = [each for each in CPU_TARGETS.read_text().split() if each == "generic" or f"{each} (supported" in levels]
    if usable and "NUMBA_CPU_NAME" not in os.environ:
        os.environ.update(target_settings(usable[0]))


def share_baked_tokenizers() -> None:
    """A volume from an older image, or a bucket, gets the baked versions that it lacks."""
    baked, store = Store(BAKED_STORE), Store()
    for version in baked.versions():
        try:
            store.resolve(version.pin)
        except (NotFoundError, PinMismatchError):
            store.add(baked.read(version.pin), version.name)


if __name__ == "__main__":
    choose_target()
    if sys.argv[1:2] == ["serve"]:
        try:
            share_baked_tokenizers()
        except EngineError as error:
            sys.exit(f"Error: {error}")
    command = str(Path(sys.executable).with_name("tokpin"))
    os.execv(command, [command, *sys.argv[1:]])
