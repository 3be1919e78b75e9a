import pytest

import tokpin_core
from tests import manual, real

PINNED = {"gpt2": "gpt2", "hf:google-t5/t5-small": "t5"}


@pytest.mark.parametrize("page", ["decoding.md", "models.md"])
def test_the_example_holds(page, monkeypatch):
    monkeypatch.setattr(tokpin_core, "load", lambda source: real.load(PINNED[source]))
    (example,) = manual.examples(page, "python")
    assert "assert" in example
    exec(example, {})
