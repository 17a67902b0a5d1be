// The dialogs: a comment, and a missed finding.

import { button, field, h, openDialog, option } from "./dom.js";
import { clearNotice, notify } from "./notices.js";
import { capitalised, dubMark, spaced } from "./words.js";

const TEXT = { autocomplete: "off", maxlength: 2000, dir: "auto" };

// A dialog opens on the key, before its line may have loaded: until it has the keyboard, whatever
// she types would run as shortcuts. So each takes a promise of its subject, which may bring nothing.

export function askComment(subject, onComment) {
  const words = h("input", { name: "comment", required: "", pattern: ".*\\S.*", ...TEXT });
  const about = h("p.soft", "Loading the line…");
  const onSubmit = async ({ comment }) => {
    const finding = await subject;
    if (finding) onComment(finding, comment.trim());
    else reportUnsaved(`the comment “${comment}”. No finding was selected.`);
  };
  const form = openDialog("Comment", [about, field("Comment", words)], { submit: "Save", onSubmit });
  subject.then((finding) => {
    about.textContent = finding?.message ?? "No finding is selected, so there is nothing to comment on.";
    if (finding) form.firstChild.textContent = `Comment on “${spaced(finding.kind)}”`;
    else form.querySelector("[type=submit]").disabled = true;
  });
}

/** The subject is `{ dubs, dub, span, endOf(dub), add(fields) }`, in seconds on the waveforms' axis. */
export function askFinding(run, subject) {
  const kinds = run.dimensions.map((dimension) =>
    h("optgroup", { label: capitalised(dimension) },
      Object.keys(run.kinds)
        .filter((kind) => run.kinds[kind] === dimension)
        .map((kind) => option(kind, capitalised(kind)))));
  const kind = h("select", { name: "kind", required: "", autofocus: "" }, option("", "Choose, or type"), kinds);
  const severity = h("select", { name: "severity" },
    ["major", "critical", "minor"].map((name) => option(name, capitalised(name))));
  const side = h("select");
  const [from, to] = [0, 1].map(() => h("input", { type: "number", required: "", min: 0, step: "any", disabled: "" }));
  const about = h("p.soft", { hidden: "" }, "Open a line first: a finding is added to one.");
  const content = [
    about,
    field("Kind", kind),
    field("What is wrong (optional)", h("input", { name: "message", ...TEXT })),
    h("div.fields", field("Severity", severity), field("From (s)", from), field("To (s)", to)),
    run.dubs.length > 1 && field("Dub", side),
  ];
  const filled = subject.then((line) => {
    about.hidden = Boolean(line);
    form.querySelector("[type=submit]").disabled = !line;
    if (!line) return null;
    side.append(...line.dubs.map((dub) => dubOption(run, dub)));
    side.value = line.dub;
    [from.value, to.value] = [line.span.fromS, line.span.toS];
    side.oninput = () => {
      const endS = line.endOf(Number(side.value));
      for (const time of [from, to]) {
        Object.assign(time, { disabled: false, max: endS.toFixed(2), value: Math.min(time.value, endS).toFixed(2) });
      }
    };
    side.oninput();
    return line;
  });
  const onSubmit = async (fields) => {
    const line = await filled;
    const message = fields.message.trim() || `${capitalised(fields.kind)}, heard by a reviewer.`;
    if (!line) return reportUnsaved(`the finding “${message}”. No line was open.`);
    const [fromS, toS] = [Number(from.value), Number(to.value)].sort((a, b) => a - b);
    line.add({ dub: Number(side.value), kind: fields.kind, severity: fields.severity, message, fromS, toS });
  };
  const form = openDialog("Add a finding", content, { submit: "Add", onSubmit });
}

function reportUnsaved(what) {
  notify(what, "fail", `Not saved: ${what}`, button("Dismiss", null, () => clearNotice(what)));
}

export const dubOption = ({ dubs }, dub) => option(dub, `${dubMark(dub, dubs.length)}: ${dubs[dub].name}`);
