// One table of commands drives the keyboard, the hints and the help.

import { byId, fill, h, keyCap, openDialog } from "./dom.js";

const NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

/** `groups` maps a title to commands: `{ keys, does, run(key, event), hint?, caps?, repeats? }`. */
export function bindKeys(groups) {
  const help = { keys: ["?"], does: "Show these keys", hint: "all keys", run: () => showHelp(groups) };
  Object.values(groups).at(-1).push(help);
  const commands = Object.values(groups).flat();
  const hinted = commands.filter((command) => command.hint);
  fill(
    byId("hints"),
    hinted.map((command) => h("span", capsOf(command).slice(0, command.hinted ?? 1), command.hint)),
  );
  byId("help").addEventListener("click", help.run);

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target.closest("dialog") || document.querySelector("dialog[open]")) return;
    const key = keyOf(event);
    if (event.target.matches("input, select")) {
      if (key === "Esc") {
        event.preventDefault();
        event.target.blur();
      }
      return;
    }
    if (event.target.matches("button, a, summary") && ["Space", "Enter"].includes(key)) return;
    const command = commands.find(({ keys }) => keys.includes(key));
    if (!command) return;
    event.preventDefault();
    if (command.repeats || !event.repeat) command.run(key, event);
  });

  // A control that kept the focus after a click would swallow the next Space.
  addEventListener("mousedown", (event) => {
    if (event.target.closest("button, summary") && !event.target.closest("dialog")) {
      event.preventDefault();
      document.activeElement.blur();
    }
  });
}

/** Under another script's layout, or Caps Lock, a key still does what the hints say. */
function keyOf({ key = "", code, shiftKey }) {
  if (NAMES[key]) return NAMES[key];
  if (/^Digit/.test(code) && !shiftKey && key !== "-") return code.at(-1);
  const isForeign = /^Key/.test(code) && /^\P{ASCII}/u.test(key);
  const typed = isForeign ? code.at(-1) : key;
  if (typed.length > 1) return typed;
  return shiftKey ? typed.toUpperCase() : typed.toLowerCase();
}

const capsOf = (command) => (command.caps ?? command.keys).map(keyCap);

function showHelp(groups) {
  const sections = Object.entries(groups).map(([title, commands]) =>
    h(
      "section",
      h("h3", title),
      h("dl", commands.map((command) => [h("dt", capsOf(command)), h("dd", command.does)])),
    ),
  );
  for (const section of sections) {
    for (const cap of section.querySelectorAll("kbd")) cap.removeAttribute("aria-hidden");
  }
  openDialog("Keys", h("div.help", { tabindex: 0, autofocus: "" }, sections), { wide: true });
}
