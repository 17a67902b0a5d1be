// The dialogs: a comment, a missed finding, and exports.

import { request } from "./api.js";
import { button, field, h, openDialog, option } from "./dom.js";
import { clearNotice, notify } from "./notices.js";
import { capitalised, dubMark, spaced } from "./words.js";

const TEXT = { autocomplete: "off", maxlength: 2000, dir: "auto" };

export function askComment(finding, onComment) {
  const words = h("input", { name: "comment", required: "", pattern: ".*\\S.*", ...TEXT });
  openDialog(`Comment on “${spaced(finding.kind)}”`, [h("p.soft", finding.message), field("Comment", words)], {
    submit: "Save",
    onSubmit: ({ comment }) => onComment(comment.trim()),
  });
}

/** The span is in seconds on the waveforms' axis. */
export function askFinding({ run, dubs, dub, span, durationS }, onAdd) {
  const kinds = run.dimensions.map((dimension) =>
    h("optgroup", { label: capitalised(dimension) },
      Object.keys(run.kinds)
        .filter((kind) => run.kinds[kind] === dimension)
        .map((kind) => option(kind, capitalised(kind)))));
  const kind = h("select", { name: "kind", required: "", autofocus: "" }, option("", "Choose, or type"), kinds);
  const severity = h("select", { name: "severity" },
    ["major", "critical", "minor"].map((name) => option(name, capitalised(name))));
  const side = h("select", { name: "dub" },
    dubs.map((each) => option(each, `${dubMark(each, run.dubs.length)}: ${run.dubs[each].name}`)));
  side.value = dub;
  const time = (name, timeS) =>
    h("input", { name, type: "number", required: "", min: 0, max: Math.ceil(durationS), step: "any", value: timeS.toFixed(2) });
  const [from, to] = [time("from", span.fromS), time("to", span.toS)];
  const content = [
    field("Kind", kind),
    field("What is wrong (optional)", h("input", { name: "message", ...TEXT })),
    h("div.fields", field("Severity", severity), field("From (s)", from), field("To (s)", to)),
    dubs.length > 1 && field("Dub", side),
  ];
  const onSubmit = (fields) => {
    const [fromS, toS] = [Number(fields.from), Number(fields.to)].sort((a, b) => a - b);
    const message = fields.message.trim() || `${capitalised(fields.kind)}, heard by a reviewer.`;
    onAdd({ dub: Number(side.value), kind: fields.kind, severity: fields.severity, message, fromS, toS });
  };
  openDialog("Add a finding", content, { submit: "Add", onSubmit });
}

export function offerExports(exports) {
  const choices = Object.entries(exports).map(([format, title]) =>
    button(title, null, (event) => {
      event.target.closest("dialog").close();
      download(format, title);
    }));
  const note = h("p.soft", "Each includes the decisions saved so far. For an editor's markers or the votes, use ", h("code", "dubjudge export"), ".");
  openDialog("Export", [h("div.choices", choices), note]);
}

async function download(format, title) {
  notify("export", "plain", `Preparing: ${title}…`);
  try {
    const response = await request(`api/export?format=${format}`, { signal: null });
    const [, name] = response.headers.get("Content-Disposition").match(/"(.+)"/);
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    clearNotice("export");
  } catch (error) {
    notify("export", "fail", `The export failed. ${error.message}`, button("Dismiss", null, () => clearNotice("export")));
  }
}
