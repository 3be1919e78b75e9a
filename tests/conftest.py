import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import tests.real  # noqa: F401  (points tiktoken's cache at local files before any test can ask OpenAI's host)

# A first call may compile a kernel, so no example has a deadline. HYPOTHESIS_PROFILE=explore tries new examples.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("explore", settings.get_profile("repeatable"), derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "repeatable"))


def pytest_configure(config):
    """Keeps the developer's own store and server settings out of the tests, and out of the processes they start."""
    environment = pytest.MonkeyPatch()
    store = tempfile.TemporaryDirectory(prefix="tokpin-store-")
    config.add_cleanup(store.cleanup)
    config.add_cleanup(environment.undo)
    for name in list(os.environ):
        if name.startswith("TOKPIN_") and not name.startswith(("TOKPIN_TEST_", "TOKPIN_CACHE")):
            environment.delenv(name)
    environment.setenv("TOKPIN_STORE", store.name)
    environment.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
