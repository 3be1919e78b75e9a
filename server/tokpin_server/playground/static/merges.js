// Steps through the merges that the engine reports for a word.

import { ask } from "./api.js";
import { chip } from "./chips.js";
import { byId, card, el, live, nameOf, number, stepper } from "./dom.js";

/** Every state from the first symbols to the tokens: the IDs of each word, and the step that led there. */
function states(words) {
  const all = [{ words: words.map((word) => word.start) }];
  words.forEach(({ steps }, word) => {
    for (const step of steps) {
      const before = all.at(-1).words;
      all.push({ words: before.with(word, before[word].toSpliced(step.at, step.size, step.id)), word, step });
    }
  });
  return all;
}

function line(labels, { words, word, step }) {
  const draw = (ids, index) =>
    ids.map((id, at) => chip(labels[id], { id, colour: index === word && at === step.at ? 0 : undefined }));
  const note = !step ? "start" : step.rank === null ? "whole word" : `rank ${number(step.rank)}`;
  return el(
    "li",
    el(
      "span.chips",
      words.map((ids, index) => el("span.word", draw(ids, index))),
    ),
    el("span.hint", note),
  );
}

function walk({ words, labels }) {
  const all = states(words);
  const last = all.length - 1;
  const list = el(
    "ol.steps",
    all.map((state) => line(labels, state)),
  );
  const result = el("p.hint.result");
  const show = (step) => {
    [...list.children].forEach((item, index) => (item.hidden = index > step));
    result.textContent = `IDs: ${all[step].words.flat().join(" ")}`;
  };
  const control = stepper("Merge step", (step) => `Merge ${step} of ${last}`, show);
  control.set(last, last);
  show(last);
  return [control.node, list, result];
}

export default function start(chosen) {
  // Each is asked apart: one of them may have no merges.
  const column = (version) =>
    ask("merges", [version], { texts: [byId("word").value] })
      .then(
        ([answer]) => walk(answer),
        (error) => el("p.hint", error.message),
      )
      .then((content) => card(nameOf(version), content));
  return (byId("word").oninput = live(byId("merges-result"), () => Promise.all(chosen().map(column))));
}
