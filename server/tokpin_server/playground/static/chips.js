// Draws tokens. A label is a list of parts: text, or the number of a byte that is only part of a character.

import { button, el, number } from "./dom.js";

const COLOURS = 6;
// How much is drawn at a time. Laying out tens of thousands of chips would freeze the page.
const PAGE_CHIPS = 300;
const PAGE_CHARACTERS = 4000;
const LONGEST_TEXT = 2000;
const MARKS = { " ": "·", "\n": "↵", "\t": "→", "\r": "␍" };
// Runs of plain white space, or one character that has no shape or that would reorder its neighbours.
const UNSEEN = /([ \n\t\r]+|[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

const hex = (value, digits) => value.toString(16).toUpperCase().padStart(digits, "0");

function visible(part) {
  if (typeof part === "number") return [el("span.byte", hex(part, 2))];
  const shown = part.length > LONGEST_TEXT ? `${part.slice(0, LONGEST_TEXT).toWellFormed()}…` : part;
  return shown.split(UNSEEN).flatMap((piece, index) => {
    if (index % 2 === 0) return piece ? [piece] : [];
    if (piece[0] in MARKS) return [el("span.space", [...piece].map((each) => MARKS[each]).join(""))];
    return [el("span.byte", `U+${hex(piece.codePointAt(0), 4)}`)];
  });
}

/** `colour` counts through the palette. Without one the chip is only outlined. */
export function chip(label, { colour, id, showId } = {}) {
  const node = el(colour === undefined ? "span.chip.plain" : `span.chip.c${colour % COLOURS}`, label.flatMap(visible));
  if (id !== undefined) node.title = `ID ${id}`;
  if (showId) node.append(el("span.id", String(id)));
  return node;
}

export const token = (labels, id, colour, showId) => chip(labels[id], { colour, id, showId });
export const tokens = (labels, ids) =>
  el(
    "span.chips",
    ids.map((id, index) => token(labels, id, index)),
  );

/** A text as chips, a page at a time. `draw(index)` gives one chip, and `labelOf(index)` its label. */
export function flow(name, count, labelOf, draw) {
  const box = el("div.chips.flow", { tabIndex: 0, role: "group", ariaLabel: name });
  const more = button("", drawPage);
  let drawn = 0;
  function drawPage() {
    const nodes = [];
    const end = Math.min(count, drawn + PAGE_CHIPS);
    for (let characters = 0; drawn < end && characters < PAGE_CHARACTERS; drawn++) {
      const text = labelOf(drawn).join("");
      characters += text.length;
      nodes.push(draw(drawn), ...(text.includes("\n") ? [el("br")] : []));
    }
    box.append(...nodes);
    more.hidden = drawn === count;
    more.textContent = `Show more (${number(drawn)} of ${number(count)})`;
  }
  box.onscroll = () => drawn < count && box.scrollTop + 2 * box.clientHeight > box.scrollHeight && drawPage();
  drawPage();
  return el("div", box, more);
}

export const tokenFlow = (name, labels, ids, draw) => flow(name, ids.length, (index) => labels[ids[index]], draw);
