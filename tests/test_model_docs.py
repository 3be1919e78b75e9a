import re
from pathlib import Path

import pytest

import tokpin_core
from tests import real

PINNED = {"gpt2": "gpt2", "hf:google-t5/t5-small": "t5"}


@pytest.mark.parametrize("page", ["decoding.md", "models.md"])
def test_the_example_holds(page, monkeypatch):
    monkeypatch.setattr(tokpin_core, "load", lambda source: real.load(PINNED[source]))
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert "assert" in example
    exec(example, {})
