// Which rows are listed, and in what order.

import { spaced, UNMET } from "./words.js";

export const STATUSES = ["fail", "review", "pass"];
const WEIGHTS = { critical: 10_000, major: 100, minor: 1 };

/** With no accents or case, so that "que" finds "Qué". */
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

const searchable = new WeakMap();

function textOf(row) {
  if (!searchable.has(row)) {
    const said = row.findings.flatMap(({ kind, words, answer }) => [spaced(kind), ...words, answer?.is_unmet ? UNMET : ""]);
    const parts = [row.id, row.time, row.character, row.source_text, ...row.texts, ...said];
    searchable.set(row, folded(parts.join("\n")));
  }
  return searchable.get(row);
}

/** That of the dub that is filtered on, or else the worst. */
export function statusOf(row, dub = "") {
  return dub === "" ? STATUSES.find((status) => row.statuses.includes(status)) : row.statuses[dub];
}

export const needsDecision = (finding) => finding.severity !== "minor" && !finding.ruling;

export function isWanted(finding, { dub, dimension, undecided }) {
  return (
    (dub === "" || finding.dub === Number(dub)) &&
    (!dimension || finding.dimension === dimension) &&
    (!undecided || needsDecision(finding))
  );
}

/** The list and the chips' counts both go by this test of a row. */
export function matcher(filter) {
  const { dub, statuses, character, dimension, undecided } = filter;
  const terms = folded(filter.text).split(/\s+/).filter(Boolean);
  return (row) =>
    (statuses.length ? statuses : STATUSES).includes(statusOf(row, dub)) &&
    (!character || row.character === character) &&
    (!(dimension || undecided) || row.findings.some((finding) => isWanted(finding, filter))) &&
    terms.every((term) => textOf(row).includes(term));
}

export function listed(rows, filter) {
  const kept = rows.filter(matcher(filter)).sort((one, other) => one.start_s - other.start_s);
  if (filter.order === "time") return kept;
  const badness = new Map(kept.map((row) => [row, badnessOf(row, filter)]));
  return kept.sort((one, other) => badness.get(other) - badness.get(one));
}

function badnessOf(row, filter) {
  const standing = row.findings.filter((each) => each.ruling !== "waive" && isWanted(each, filter));
  const weight = standing.reduce((sum, finding) => sum + WEIGHTS[finding.severity], 0);
  return weight - 1e9 * STATUSES.indexOf(statusOf(row, filter.dub));
}
