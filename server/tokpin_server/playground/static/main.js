// Signs in, lists the store, and shows the view that the address names.

import { hasToken, rpc, setToken } from "./api.js";
import compare from "./compare.js";
import { byId, el, errorNote, nameOf } from "./dom.js";
import merges from "./merges.js";
import tokens from "./tokens.js";
import train from "./train.js";
import versions from "./versions.js";
import vocabulary from "./vocabulary.js";

const pickers = [byId("first"), byId("second")];
let stored = null; // until the server has listed its versions

const chosen = () => pickers.flatMap((picker) => stored.filter((version) => nameOf(version) === picker.value));
const starters = Object.entries({ tokens, compare, vocabulary, merges, train, versions });
const views = new Map(starters.map(([name, start]) => [name, start(chosen, () => stored)]));

function show() {
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "tokens";
  const usable = stored !== null && (stored.length > 0 || name === "train");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const section of document.querySelectorAll("section")) section.hidden = !usable || section.dataset.view !== name;
  byId("pickers").hidden = !usable || name === "train";
  if (usable) views.get(name)();
}

function fillPickers() {
  const options = () => stored.map((version) => new Option(nameOf(version)));
  pickers[0].replaceChildren(...options());
  pickers[1].replaceChildren(new Option("Nothing", ""), ...options());
  const other = stored.find((version) => version.name !== stored[0].name);
  if (other) pickers[1].value = nameOf(other);
}

async function connect() {
  try {
    const { versions } = await rpc("ListTokenizers", {});
    stored = versions.sort((a, b) => a.name.localeCompare(b.name, "en") || b.version - a.version);
    fillPickers();
    byId("sign-in").hidden = true;
    const empty = el(
      "p.card",
      "The store is empty. Run ",
      el("code", "tokpin import gpt2"),
      ", then reload this page.",
    );
    byId("notice").replaceChildren(...(stored.length ? [] : [empty]));
    show();
  } catch (error) {
    if (error.code !== "unauthenticated") byId("notice").replaceChildren(errorNote(error));
  }
}

addEventListener("tokpin-sign-in", () => {
  stored = null;
  show();
  if (hasToken()) byId("notice").replaceChildren(errorNote({ message: "The server does not know that token." }));
  byId("sign-in").hidden = false;
  byId("token").focus();
});
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  byId("token").value = "";
  connect();
};
addEventListener("hashchange", show);
for (const picker of pickers) picker.onchange = show;
show();
connect();
