// The run as a whole, shown until a line is chosen.

import { button, fill, h } from "./dom.js";
import { statusPill } from "./list.js";
import { needsDecision, STATUSES } from "./rows.js";
import { capitalised, counted, dubMark, measurement } from "./words.js";

export function showOverview(element, run, rows, onStart) {
  const lines = rows.filter((row) => row.id !== null);
  const open = rows.flatMap((row) => row.findings).filter(needsDecision).length;
  const languages = [run.source_language, run.target_language].filter(Boolean).join(" to ");
  fill(
    element,
    h("h1", open ? `${counted(open, "finding")} to decide` : "Nothing left to decide"),
    h("p.soft", [counted(lines.length, "line"), `against ${run.source}`, languages].filter(Boolean).join(" · ")),
    button("Hear the first finding", "n", onStart, { class: "primary" }),
    run.dubs.map((_, dub) => dubSummary(run, dub, lines)),
  );
}

function dubSummary({ dubs, statuses }, dub, lines) {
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

function redelivery({ fixed, remaining, new: added }) {
  const summary = `${fixed.length} fixed, ${remaining} remaining, ${added} new`;
  if (!fixed.length) return summary;
  const entries = fixed.map(({ id, kind, message }) =>
    h("li", h("b", `${id.split(":").slice(0, -2).join(":")} · ${capitalised(kind)} `), message));
  return h("details", h("summary", summary), h("ul", entries));
}
