// What several texts cost under the chosen tokenizers, and what changed from the first tokenizer to the second.

import { ask } from "./api.js";
import { chip } from "./chips.js";
import { byId, card, decimal, el, figures, live, nameOf, number, table } from "./dom.js";

const MAX_TEXTS = 16;
const opening = (text) => el("span.opening", text.slice(0, 200).toWellFormed());

function costs(versions, texts, answer) {
  const most = Math.max(1, ...answer.costs.map((cost) => cost.tokens));
  const rows = answer.costs.flatMap((cost, index) => {
    const which = index % versions.length;
    const bar = el(which ? "span.bar.second" : "span.bar");
    bar.style.width = `${(100 * cost.tokens) / most}%`;
    const ratios = [cost.bytes_per_token, cost.ratio, cost.attention].map(decimal);
    const row = [nameOf(versions[which]), number(cost.tokens), ...ratios, bar];
    return which ? [row] : [[opening(texts[index / versions.length])], row];
  });
  const { share, tokens, cut_differently: cut, renumbered } = answer.drift;
  return card(
    "Cost",
    table(["Tokenizer", ">Tokens", ">Bytes\u00a0a token", ">Ratio", ">Attention", ""], rows),
    el("p.hint", "Ratios are to the first row. The cost of attention grows with the square of the tokens."),
    versions.length === 2 &&
      el(
        "p.drift",
        `${(100 * share).toFixed(1)}% of the ${number(tokens)} tokens of ${nameOf(versions[0])} differ under `,
        `${nameOf(versions[1])}: ${number(cut)} are cut differently, and ${number(renumbered)} have another ID.`,
      ),
  );
}

function changeList(kind, { total, rows }) {
  const entry = (label) => (label.length ? chip(label) : "");
  const cells = rows.map(([id, before, after, movedTo]) => [
    String(id),
    entry(before),
    entry(after),
    `${movedTo ?? ""}`,
  ]);
  const title = total > rows.length ? `The first ${rows.length} ${kind}` : `Those ${kind}`;
  return total > 0 && el("details", el("summary", title), table([">ID", "Was", "Is", ">The old one is now"], cells));
}

function changes(versions, answer) {
  const kinds = ["changed", "removed", "added"];
  return card(
    `IDs, from ${versions.map(nameOf).join(" to ")}`,
    figures([[number(answer.kept), "kept"], ...kinds.map((kind) => [number(answer[kind].total), kind])]),
    answer.other.length > 0 && el("p.hint", `Also different: ${answer.other.join(", ").replaceAll("_", " ")}.`),
    kinds.map((kind) => changeList(kind, answer[kind])),
  );
}

export default function start(chosen) {
  const samples = byId("samples");
  const refreshCosts = live(byId("costs-result"), async () => {
    const versions = chosen();
    const texts = [...samples.children].map((area) => area.value).filter(Boolean);
    return texts.length ? [costs(versions, texts, await ask("costs", versions, { texts }))] : [];
  });
  const refreshChanges = live(byId("changes-result"), async () => {
    const versions = chosen();
    return versions.length === 2 ? [changes(versions, await ask("changes", versions))] : [];
  });
  samples.oninput = refreshCosts;
  byId("add-sample").onclick = ({ target }) => {
    const area = el("textarea", { rows: 3, spellcheck: false, ariaLabel: `Text ${samples.children.length + 1}` });
    samples.appendChild(area).focus();
    target.disabled = samples.children.length === MAX_TEXTS;
  };
  return () => (refreshCosts(), refreshChanges());
}
