// Files that leave the page, and the studio's answers that come back.

import { request } from "./api.js";
import { button, field, h, openDialog, option } from "./dom.js";
import { dubOption } from "./forms.js";
import { clearNotice, notify } from "./notices.js";

/** `dub` is the one that she is working on. A studio must not be sent its rivals' results by default. */
export function offerExports(run, dub) {
  const choice = h("select", run.dubs.map((_, each) => dubOption(run, each)), option("", "Every dub, for your own team"));
  choice.value = dub;
  const buttons = Object.entries(run.exports).map(([format, title]) =>
    button(title, null, (event) => {
      event.target.closest("dialog").close();
      download({ format, dub: choice.value }, title);
    }));
  const note = h("p.soft", "Each includes the decisions saved so far. For other editors' markers or the votes, use ", h("code", "dubjudge export"), ".");
  openDialog("Export", [run.dubs.length > 1 && field("Dub", choice), h("div.choices", buttons), note]);
}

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
    notify("export", "fail", `The export failed. ${error.message}`, button("Dismiss", null, () => clearNotice("export")));
  }
}
