// The stored versions of each chosen tokenizer, and code that pins the chosen one.

import { rpc } from "./api.js";
import { copyButton } from "./clipboard.js";
import { byId, card, el, figures, live, nameOf, number, table } from "./dom.js";

const pin = (version) => `${version.name}@${version.digest}`;

// The page cannot know the gRPC address that a client would use, so it guesses the default port on this host.
const snippet = (version) => `from tokpin import Client

PIN = ${JSON.stringify(pin(version))}

with Client(${JSON.stringify(`${location.hostname}:50051`)}) as client:
    tok = client.tokenizer(PIN)
    print(tok.count("Hello, world!"))
`;

async function column(version, stored) {
  const { vocabSize, model, controlTokens } = await rpc("GetTokenizer", { tokenizer: pin(version) });
  const rows = stored
    .filter((each) => each.name === version.name)
    .map((each) => [String(each.version), el("code.digest", each.digest), copyButton("Copy pin", () => pin(each))]);
  return card(
    nameOf(version),
    figures([
      [number(vocabSize), "IDs"],
      [number(Object.keys(controlTokens).length), "control tokens"],
      [model, "model"],
    ]),
    table([">Version", "Digest", ">"], rows),
    el("h3", "Pinned in Python"),
    el("pre.snippet", { tabIndex: 0 }, snippet(version)),
    el(
      "footer",
      el("p.hint", "Change the address if gRPC is on another port."),
      copyButton("Copy code", () => snippet(version)),
    ),
  );
}

export default function start(chosen, stored) {
  return live(byId("versions-result"), () => Promise.all(chosen().map((version) => column(version, stored()))));
}
