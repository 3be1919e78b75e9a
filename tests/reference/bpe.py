"""BPE as in the textbook."""


def encode(word, vocabulary, model):
    ids = {token: id for id, token in enumerate(vocabulary) if token}
    if model.whole_words and word.encode() in ids:
        return [ids[word.encode()]]
    units = [c.encode() for c in word] if model.alphabet == "characters" else [bytes([b]) for b in word.encode()]
    units[-1] += model.end_of_word.encode()
    symbols = []
    for index, unit in enumerate(units):
        if unit in ids:
            symbols.append(ids[unit])
        elif model.byte_fallback:
            symbols += [model.byte_fallback[byte] for byte in unit]
        elif model.unknown is not None and not (model.fuse_unknown and index and units[index - 1] not in ids):
            symbols.append(model.unknown)
    ranks = {pair: rank for rank, pair in enumerate(model.merges or ())}

    def offers():
        for at, (left, right) in enumerate(zip(symbols, symbols[1:], strict=False)):  # noqa: RUF007
            made = vocabulary[left] and vocabulary[right] and ids.get(vocabulary[left] + vocabulary[right])
            if isinstance(made, int) and model.merges is None:
                yield -model.scores[made] if model.scores else made, at, made
            elif (left, right) in ranks:
                yield ranks[left, right], at, made

    while best := min(offers(), default=None):
        symbols[best[1] : best[1] + 2] = [best[2]]
    return symbols
