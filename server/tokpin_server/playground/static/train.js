// A small BPE, trained by the server on the pasted text and shown at any vocabulary size.

import { ask } from "./api.js";
import { chip, tokenFlow } from "./chips.js";
import { byId, card, decimal, el, figures, live, number, plural, stepper, table } from "./dom.js";

const BYTES = 256;
const FIRST_MERGES = 12;
const MERGES_SHOWN = 100;

function encoded({ ids, labels, merges, size }) {
  const newest = merges.length ? BYTES + merges.length - 1 : -1;
  const draw = (index) => {
    const id = ids[index];
    const node = chip(labels[id], { id, colour: id < BYTES ? undefined : id });
    node.classList.toggle("newest", id === newest);
    return node;
  };
  return card(
    "The text",
    figures([
      [number(ids.length), "tokens"],
      [number(size), "bytes"],
      [decimal(size / ids.length), "bytes a token"],
    ]),
    tokenFlow("Tokens", labels, ids, draw),
  );
}

function learned({ labels, merges }) {
  const rows = merges.slice(-MERGES_SHOWN).map(({ left, right, times }, index, shown) => {
    const id = BYTES + merges.length - shown.length + index;
    return [
      String(id),
      [chip(labels[left]), " ", chip(labels[right])],
      chip(labels[id], { colour: id }),
      number(times),
    ];
  });
  const none = el("p.hint", "None yet. Every byte is a token of its own.");
  return card("Latest merges", rows.length ? table([">ID", "Pair", "Token", ">Times"], rows.reverse()) : none);
}

export default function start() {
  const refresh = live(byId("train-result"), async () => {
    const text = byId("corpus").value;
    if (!text) return [el("p.hint", "Paste some text to learn from.")];
    const answer = await ask("train", [], { texts: [text], merges: dial.value, pattern: byId("pattern").value });
    dial.set(answer.mostMerges);
    return [encoded(answer), learned(answer)];
  });
  const describe = (merges) =>
    `Vocabulary of ${number(BYTES + merges)}: the ${BYTES} bytes and ${plural(merges, "merge")}`;
  const dial = stepper("Vocabulary size", describe, refresh);
  dial.set(FIRST_MERGES, FIRST_MERGES);
  byId("dial").append(dial.node);
  return (byId("corpus").oninput = byId("pattern").oninput = refresh);
}
