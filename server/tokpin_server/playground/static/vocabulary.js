// Looks into the vocabularies of the chosen tokenizers.

import { ask } from "./api.js";
import { token, tokens } from "./chips.js";
import { byId, card, el, live, nameOf, number, plural, table } from "./dom.js";

const entries = (count) => plural(count, "entry", "entries");

function listing(heading, { total, ids, labels }) {
  const chips = ids.map((id) => token(labels, id, undefined, true));
  return [
    el("h3", heading),
    total > 0 && el("div.chips.flow.loose", { tabIndex: 0, role: "group", ariaLabel: heading }, chips),
    total > ids.length && el("p.hint", `These are the first ${ids.length}. tokpin inspect lists them all.`),
  ];
}

function singles({ total, trials, labels }) {
  const outcome = (single, ids) => [
    el(single ? "span.verdict.good" : "span.verdict", single ? "yes" : "no"),
    tokens(labels, ids),
  ];
  const rows = trials.map((each) => [
    el("code", each.text),
    outcome(each.single, each.ids),
    outcome(each.single_after_space, each.ids_after_space),
  ]);
  const rest = total > trials.length && el("p.hint", `These are the first ${trials.length} of ${number(total)}.`);
  return [table(["String", "Alone", "After a space"], rows), rest];
}

const DRAW = {
  search: (found) => listing(entries(found.total), found),
  singles,
  unused: (found) => listing(`${number(found.total)} of ${entries(found.of)} are never used`, found),
  unreachable: (groups) =>
    Object.keys(groups).length
      ? Object.entries(groups).flatMap(([reason, found]) => listing(`${entries(found.total)}: ${reason}`, found))
      : el("p.hint", "Some text produces every entry."),
};

export default function start(chosen) {
  async function cards(view, text) {
    const versions = chosen();
    const answers = await ask(view, versions, { texts: [text] });
    return answers.map((answer, index) => card(nameOf(versions[index]), DRAW[view](answer)));
  }
  const asTyped = (view) => (byId(view).oninput = live(byId(`${view}-result`), () => cards(view, byId(view).value)));

  let listed = null;
  const refreshList = live(byId("entries-result"), async () => (listed ? cards(listed, byId("text").value) : []));
  for (const view of ["unreachable", "unused"]) byId(`find-${view}`).onclick = () => ((listed = view), refreshList());

  const parts = [asTyped("search"), asTyped("singles"), refreshList];
  return () => parts.forEach((refresh) => refresh());
}
