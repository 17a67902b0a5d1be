// Files that leave the page, and the studio's answers that come back.

import { request } from "./api.js";
import { button, field, h, openDialog, option } from "./dom.js";
import { dubOption } from "./forms.js";
import { clearNotice, notify } from "./notices.js";

/** `dub` is the one that she is working on. A studio must not be sent its rivals' results by default. */
export function offerExports(run, dub) {
  const choice = h("select", run.dubs.map((_, each) => dubOption(run, each)), option("", "Every dub, for your own team"));
  choice.value = dub;
  const confirmedOnly = h("input", { type: "checkbox" });
  const buttons = Object.entries(run.exports).map(([format, title]) =>
    button(title, null, (event) => {
      event.target.closest("dialog").close();
      download({ format, dub: choice.value, confirmed_only: confirmedOnly.checked ? 1 : "" }, title);
    }));
  const note = h("p.soft", "Each includes the decisions saved so far, and JSON Lines always holds every finding. For other editors' markers or the votes, use ", h("code", "dubjudge export"), ".");
  const only = h("label.check", confirmedOnly, "Leave out findings that nobody has confirmed");
  openDialog("Export", [run.dubs.length > 1 && field("Dub", choice), only, h("div.choices", buttons), note]);
}

/** The QC report's workbook, as the studio sent it back. */
export async function importAnswers(run, file, onImported) {
  notify("import", "plain", `Reading ${file.name}…`);
  try {
    if (file.size > run.max_sheet_mb * 2 ** 20) throw new Error(`${file.name} is over the limit of ${run.max_sheet_mb} MB.`);
    const response = await request(`api/answers?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    const { summary } = await response.json();
    await onImported();
    notify("import", "plain", summary, dismiss("import"));
  } catch (error) {
    notify("import", "fail", `The answers were not imported. ${error.message}`, dismiss("import"));
  }
}

const dismiss = (name) => button("Dismiss", null, () => clearNotice(name));

async function download(query, title) {
  notify("export", "plain", `Preparing: ${title}…`);
  try {
    const response = await request(`api/export?${new URLSearchParams(query)}`, { signal: null });
    const [, name] = response.headers.get("Content-Disposition").match(/"(.+)"/);
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    clearNotice("export");
  } catch (error) {
    notify("export", "fail", `The export failed. ${error.message}`, dismiss("export"));
  }
}
