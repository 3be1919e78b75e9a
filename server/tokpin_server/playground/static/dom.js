// Builds the page from nodes. A string is always a text node, so nobody's text is ever read as markup.

const LONG_TEXT = 10_000;
const PAUSE_MS = 200;

export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const decimal = (value) => (value === null ? "–" : value.toFixed(2));
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** `el("p.hint", {title: "…"}, "text", child)`. The properties are optional, and empty children are left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  node.append(...rest.flat().filter((child) => child !== null && child !== false && child !== undefined));
  return node;
}

export const nameOf = (version) => `${version.name}:${version.version}`;
export const card = (title, ...children) => el("article.card", el("h2", title), ...children);
export const button = (label, onclick) => el("button", { type: "button", onclick }, label);
export const errorNote = (error) => el("p.error", { role: "alert" }, error.message);

export function figures(pairs) {
  return el(
    "dl.figures",
    pairs.map(([value, label]) => el("div", el("dt", label), el("dd", value))),
  );
}

/** A heading that starts with ">" is for a column of numbers. A row of one cell is a subheading. */
export function table(headings, rows) {
  const cell = (tag, content, column) => el(headings[column].startsWith(">") ? `${tag}.number` : tag, content);
  const head = el(
    "tr",
    headings.map((heading, column) => cell("th", heading.replace(/^>/, ""), column)),
  );
  const cells = (row) =>
    row.length === 1
      ? el("td.subheading", { colSpan: headings.length }, row)
      : row.map((each, at) => cell("td", each, at));
  const body = rows.map((row) => el("tr", cells(row)));
  return el("div.scroll", { tabIndex: 0 }, el("table", el("thead", head), el("tbody", body)));
}

/**
 * Gives a function that fills `target` with the nodes that `build()` resolves to, or with its error.
 * One build runs at a time, and calls that come meanwhile share the next. While the text box `source` holds a long
 * text, a build also waits for a pause in the typing.
 */
export function live(target, build, source) {
  let running = false;
  let stale = false;
  return async function refresh() {
    stale = true;
    if (running) return;
    running = true;
    target.ariaBusy = "true";
    while (stale) {
      stale = false;
      if (source?.textLength > LONG_TEXT) await new Promise((resume) => setTimeout(resume, PAUSE_MS));
      if (stale) continue;
      const nodes = await build().catch((error) => [errorNote(error)]);
      target.replaceChildren(...nodes);
    }
    running = false;
    target.ariaBusy = "false";
  };
}

/** A slider between two buttons that move it by one. `describe(value)` is its caption. */
export function stepper(label, describe, onchange) {
  const slider = el("input", { type: "range", min: 0, max: 0, value: 0, ariaLabel: label });
  const caption = el("output");
  const show = () => (slider.ariaValueText = caption.textContent = describe(slider.valueAsNumber));
  const changed = () => (show(), onchange(slider.valueAsNumber));
  const move = (by) => () => ((slider.valueAsNumber += by), changed());
  slider.oninput = changed;
  return {
    node: el("div.stepper", caption, el("div.row", button("Back", move(-1)), slider, button("Next", move(1)))),
    get value() {
      return slider.valueAsNumber;
    },
    set(max, value = slider.valueAsNumber) {
      slider.max = max;
      slider.value = value;
      show();
    },
  };
}
