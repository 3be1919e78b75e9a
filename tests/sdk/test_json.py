"""A chat request's JSON is written in pieces, which must join to what `json.dumps` gives."""

import json
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from tokpin import _json

VALUES = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)
)


@given(VALUES, st.sampled_from([1, 5, 600]))
def test_pieces_join_to_the_whole(value, length):
    with mock.patch.multiple(_json, PIECE_LENGTH=length, _ITEMS_A_PIECE=2):
        assert b"".join(_json.pieces(value)).decode() == json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def test_a_surrogate_pair_is_never_cut():
    for padding in range(4):
        with mock.patch.object(_json, "PIECE_LENGTH", 2):
            data = b"".join(_json.pieces("a" * padding + "\ud83d\ude00\ude00\ud83d"))
        assert json.loads(data) == "a" * padding + "😀\ufffd\ufffd"
