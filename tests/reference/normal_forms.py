"""Unicode's normal forms, the plain way. The interpreter's data serves for characters as old as Unicode 9."""

import itertools
import unicodedata
from unicodedata import combining


def normal_form(text, form):
    decomposed = "".join(unicodedata.normalize(form[:-1] + "D", character) for character in text)
    ordered = []
    for _, run in itertools.groupby(decomposed, key=lambda character: combining(character) > 0):
        ordered += sorted(run, key=combining)
    if form.endswith("D"):
        return "".join(ordered)

    result, starter = [], None
    for character in ordered:
        if starter is not None and all(combining(mark) < combining(character) for mark in result[starter + 1 :]):
            pair = unicodedata.normalize("NFC", result[starter] + character)
            if len(pair) == 1:
                result[starter] = pair
                continue
        if not combining(character):
            starter = len(result)
        result.append(character)
    return "".join(result)
