import { button, el } from "./dom.js";

/** Over plain HTTP under a name, browsers offer no clipboard API and only the older command works. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const holder = document.body.appendChild(el("textarea.offstage", { value: text }));
  holder.select();
  const done = document.execCommand("copy");
  holder.remove();
  if (!done) throw new Error("The browser refused.");
}

export function copyButton(label, text) {
  const node = button(label, async () => {
    node.textContent = await copy(text()).then(
      () => "Copied",
      () => "The browser refused",
    );
    node.focus();
    setTimeout(() => (node.textContent = label), 1500);
  });
  return node;
}
