// Picking a file among those under the served folder.

import { get } from "./api.js";
import { button, fill, h, openDialog } from "./dom.js";

const lastPart = (name) => name.split("/").at(-1);
let lastFolder = "";

/** `kinds` are "media" and "text". With `takesFolder`, a folder of lines may be picked too. */
export function pickFile({ title, root, kinds, takesFolder }, onPick) {
  const trail = h("nav.trail", { "aria-label": "Folder" });
  const list = h("div.files");
  const search = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", autofocus: "" });
  const whole = button("Use this folder, with a file for each line", null, () => pick(lastFolder));
  let asked = 0;

  function pick(name) {
    list.closest("dialog").close();
    onPick(name);
  }

  function enter(folder) {
    lastFolder = folder;
    search.value = "";
    search.focus();
    show();
  }

  async function show() {
    const mine = ++asked;
    const parts = lastFolder.split("/").filter(Boolean);
    const step = (label, count) => button(label, null, () => enter(parts.slice(0, count).join("/")), { class: "quiet" });
    fill(trail, step(root, 0), parts.map((part, index) => ["/", step(part, index + 1)]));
    whole.hidden = !takesFolder || !lastFolder;
    const query = { folder: lastFolder, kinds: kinds.join(" "), text: search.value };
    const { entries, total, message } = await get("api/home/files", query).catch((error) => error);
    if (mine !== asked) return;
    if (!entries) return fill(list, h("p.problem", message));
    // A double click on a folder must not pick the file that appears under it.
    const row = ({ name, kind }) =>
      kind === "folder"
        ? button(`${lastPart(name)}/`, null, (event) => event.detail > 1 || enter(name), { class: "quiet folder" })
        : button(lastPart(name), null, (event) => event.detail > 1 || pick(name), { class: "quiet" });
    fill(
      list,
      entries.map(row),
      !total && h("p.soft", "There is no such file here."),
      total > entries.length && h("p.soft", `And ${(total - entries.length).toLocaleString("en")} more. Filter by name to see them.`),
    );
  }

  search.addEventListener("input", show);
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    list.querySelector("button")?.click();
  });
  openDialog(title, [trail, search, list, whole]);
  show();
}
