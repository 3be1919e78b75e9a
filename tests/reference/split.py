"""Splitting with a backtracking matcher, for patterns that Python's `re` reads as tokpin does."""

import re


def split(text, splits):
    pieces = [text] if text else []
    for step in splits:
        pieces = [part for piece in pieces for part in _apply(step, piece) if part]
    return pieces


def _apply(step, text):
    pattern = re.compile(step.pattern.replace("$", r"\Z"))
    marked, done, position = [], 0, 0  # (piece, whether it is a match)
    while position <= len(text) and (found := pattern.search(text, position)):
        if found.start() > done:
            marked.append((text[done : found.start()], step.invert))
        marked.append((found.group(), not step.invert))
        done, position = found.end(), max(found.end(), found.start() + 1)
    if done < len(text):
        marked.append((text[done:], step.invert))
    if step.behavior == "removed":
        return [piece for piece, is_match in marked if not is_match]
    joins = {
        "isolated": (),
        "contiguous": ((True, True), (False, False)),
        "merged_with_previous": ((False, True),),
        "merged_with_next": ((True, False),),
    }[step.behavior]
    pieces, before = [], None
    for piece, is_match in marked:
        pieces.append(pieces.pop() + piece if (before, is_match) in joins else piece)
        before = is_match
    return pieces
