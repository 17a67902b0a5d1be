// The run as a whole, shown until a line is chosen.

import { button, fill, h } from "./dom.js";
import { statusPill } from "./list.js";
import { needsDecision, STATUSES } from "./rows.js";
import { capitalised, counted, dubMark, measurement, UNMET } from "./words.js";

export function showOverview(element, run, rows, { onStart, onFinding }) {
  const lines = rows.filter((row) => row.id !== null);
  const open = rows.flatMap((row) => row.findings).filter(needsDecision).length;
  const languages = [run.source_language, run.target_language].filter(Boolean).join(" to ");
  fill(
    element,
    h("h1", open ? `${counted(open, "finding")} to decide` : "Nothing left to decide"),
    h("p.soft", [counted(lines.length, "line"), `against ${run.source}`, languages].filter(Boolean).join(" · ")),
    button("Hear the first finding", "n", onStart, { class: "primary" }),
    run.dubs.map((_, dub) => dubSummary(run, dub, rows, onFinding)),
  );
}

function dubSummary({ dubs, statuses }, dub, rows, onFinding) {
  const lines = rows.filter((row) => row.id !== null);
  const { name, path, measurements, notes, changes, signature } = dubs[dub];
  const counts = STATUSES.map((status) => [status, lines.filter((row) => row.statuses[dub] === status).length]);
  const bars = counts.map(([status, count]) => {
    const bar = h(`span.${status}`);
    bar.style.flexGrow = count;
    return count > 0 && bar;
  });
  const figures = Object.entries(measurements).map(([each, value]) => measurement(each, value));
  const facts = {
    Lines: counts.map(([status, count]) => `${count.toLocaleString("en")} ${status}`).join(" · "),
    Track: figures.join(" · "),
    Redelivery: changes && redelivery(changes),
    Answers: answers(rows, dub, onFinding),
    Notes: notes.length > 0 && notes.map((note) => h("p", note)),
    Judge: h("span.signature", signature),
  };
  return h(
    "section.dub",
    h(
      "header",
      dubs.length > 1 && h("span.mark", dubMark(dub, dubs.length)),
      h("b", { title: path }, name),
      statusPill(statuses[dub]),
    ),
    h("div.bar", bars),
    h("dl.facts", Object.entries(facts).map(([label, fact]) => fact && [h("dt", label), h("dd", fact)])),
  );
}

function answers(rows, dub, onFinding) {
  const answered = rows.flatMap((row) =>
    row.findings.filter((each) => each.dub === dub && each.answer).map((each) => ({ ...each, row })));
  if (!answered.length) return null;
  const replies = answered.map(({ answer }) => answer.reply ?? "Only a comment");
  const counts = [...new Set(replies)].map((reply) => `${reply}: ${replies.filter((each) => each === reply).length}`);
  const unmet = answered.filter(({ answer }) => answer.is_unmet).map(({ row, id, kind }) =>
    h("li", button(row.id === null ? "Programme" : `Line ${row.id}`, null, () => onFinding({ key: row.key, dub, id })), capitalised(kind)));
  return [h("p", `By finding. ${counts.join(" · ")}`), unmet.length > 0 && [h("span.tag.unmet", UNMET), h("ul", unmet)]];
}

function redelivery({ fixed, remaining, new: added }) {
  const summary = `${fixed.length} fixed, ${remaining} remaining, ${added} new`;
  if (!fixed.length) return summary;
  const entries = fixed.map(({ id, kind, message }) =>
    h("li", h("b", `${id.split(":").slice(0, -2).join(":")} · ${capitalised(kind)} `), message));
  return h("details", h("summary", summary), h("ul", entries));
}
