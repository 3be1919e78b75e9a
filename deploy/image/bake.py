"""The build's two long steps: `bake.py kernels TARGET...`, then `bake.py tokenizers SOURCE...`."""

import importlib
import multiprocessing
import os
import pkgutil
import platform
import sys
from concurrent.futures import ProcessPoolExecutor

import launch

from tokpin_core import sources
from tokpin_core.store import Store


def bake_kernels(targets: list[str]) -> None:
    targets = [each for each in targets if platform.machine() == "x86_64" or not each.startswith("x86-64")]
    # Numba reads its target once, so each needs a new process. They take turns at the cache's lock.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(compile_every_kernel, targets))
    launch.CPU_TARGETS.write_text(" ".join(targets))


def compile_every_kernel(target: str) -> None:
    """Every family's, since a running server may be given any. None is run, so this CPU need not be the target."""
    os.environ.update(launch.target_settings(target))
    from tokpin_core import kernels
    from tokpin_core.kernels.jit import entry

    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, entry):
                _ = value.compiled


def bake_tokenizers(names: list[str]) -> None:
    launch.choose_target()
    launch.BAKED_STORE.mkdir()
    store = Store(launch.BAKED_STORE)
    for name in names:
        print(sources.import_source(name, store).pin)


if __name__ == "__main__":
    {"kernels": bake_kernels, "tokenizers": bake_tokenizers}[sys.argv[1]](sys.argv[2:])
