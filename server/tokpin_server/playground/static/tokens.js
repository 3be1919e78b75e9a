// One text under each chosen tokenizer: the pattern's split, the tokens, and the way back.

import { ask } from "./api.js";
import { chip, flow, token, tokenFlow } from "./chips.js";
import { byId, card, decimal, el, figures, live, nameOf, number } from "./dom.js";
import { copyButton } from "./clipboard.js";

const DECODED_SHOWN = 5000;

function roundTrip(decoded) {
  if (decoded === null) return el("p.verdict.good", "Decodes to the same text");
  const shown = decoded.length > DECODED_SHOWN ? `${decoded.slice(0, DECODED_SHOWN)}…` : decoded;
  return el("div", el("p.verdict.changed", "Decodes to a different text"), el("pre", { tabIndex: 0 }, shown));
}

function split({ words, patterns }) {
  return el(
    "div.split",
    el("h3", patterns.length ? "Split by the pattern" : "No pattern splits this text"),
    flow(
      "Words",
      words.length,
      (index) => [words[index]],
      (index) => chip([words[index]]),
    ),
    patterns.length > 0 && el("details", el("summary", "The pattern"), el("pre", patterns.join("\n\n"))),
  );
}

function column(version, result, index) {
  const { ids, labels, cost, framing, words } = result;
  const showIds = byId("show-ids").checked;
  const ratios = [
    [`${decimal(cost.ratio)}×`, "the tokens"],
    [`${decimal(cost.attention)}×`, "the attention"],
  ];
  return card(
    nameOf(version),
    figures([
      [number(cost.tokens), framing ? `tokens, ${framing} added` : "tokens"],
      [number(words.length), "words"],
      [decimal(cost.bytes_per_token), "bytes a token"],
      ...(index && cost.ratio !== null ? ratios : []),
    ]),
    el(
      "div.encoded",
      el("h3", "Tokens"),
      tokenFlow("Tokens", labels, ids, (at) => token(labels, ids[at], at, showIds)),
    ),
    split(result),
    el(
      "footer",
      roundTrip(result.decoded),
      copyButton("Copy IDs", () => JSON.stringify(ids)),
    ),
  );
}

export default function start(chosen) {
  async function build() {
    const versions = chosen();
    const body = { texts: [byId("text").value], parseSpecial: byId("parse-special").checked };
    return (await ask("tokens", versions, body)).map((result, index) => column(versions[index], result, index));
  }
  const refresh = live(byId("tokens-result"), build, byId("text"));
  for (const id of ["text", "show-ids", "parse-special"]) byId(id).oninput = refresh;
  return refresh;
}
