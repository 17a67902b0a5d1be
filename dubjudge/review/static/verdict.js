// What the judge made of a line: the anchor, and a verdict on a pair or a word on one dub.

import { button, h } from "./dom.js";
import { capitalised, dubMark } from "./words.js";

export function anchorView(anchor) {
  if (!anchor) return null;
  const entries = Object.entries(anchor).map(([name, text]) => [h("dt", capitalised(name)), h("dd", text)]);
  return h("section", h("h2", "Reference anchor"), h("dl.facts", entries));
}

export function observationsView({ observations, scores }) {
  if (!observations) return null;
  const entries = Object.entries(observations).map(([name, text]) => [
    h("dt", capitalised(name)),
    h("dd", h("span.score", { title: "From 0, worst, to 1" }, scores?.[name]?.toFixed(2) ?? "–"), text),
  ]);
  return h("section", h("h2", "Assessment"), h("dl.facts.scored", entries));
}

/** `pairs` are those that she can turn to. The judge calls the first of any pair A. */
export function verdictView(pair, pairs, dubs, onPick) {
  const { overall, dimensions, votes } = pair;
  const pOverall = { A: overall.p_a, B: 1 - overall.p_a }[overall.winner];
  const isWon = ([, { winner }]) => ["A", "B"].includes(winner);
  const decisiveFirst = Object.entries(dimensions).sort((one, other) => isWon(other) - isWon(one));
  const entries = decisiveFirst.map(([name, each]) => [
    h("dt", capitalised(name)),
    h("dd", outcome(each.winner, each.probabilities?.[each.winner], votes[name]), remarks(each)),
  ]);
  return h(
    "section.verdict",
    h("h2", "Verdict"),
    dubs.length > 2 && picker(pair, pairs, dubs, onPick),
    h(
      "dl.facts",
      h("dt.overall", "Overall"),
      h("dd.overall", outcome(overall.winner, pOverall, votes.overall), h("p", overall.rationale)),
      entries,
    ),
  );
}

function outcome(winner, probability, votes) {
  return h(
    "div.outcome",
    h(["A", "B"].includes(winner) ? "span.winner" : "span.winner.none", winner),
    probability !== undefined && h("span.score", { title: "The judge's probability" }, probability.toFixed(2)),
    votes && h("span.votes", "Listeners: ", h("b", votes)),
  );
}

function remarks({ a, b, winner, tie_note: note }) {
  if (winner === "unknown") return h("p.remark", note);
  if (a === b) return h("p.remark", h("b", "Both"), a);
  return [h("p.remark", h("b", "A"), a), h("p.remark", h("b", "B"), b)];
}

function picker(shown, pairs, dubs, onPick) {
  const mark = (dub) => dubMark(dub, dubs.length);
  const choices = pairs.map((pair) => {
    const side = (dub, letter) => h(pair.overall.winner === letter ? "u" : "span", mark(dub));
    const label = h("span", side(pair.a, "A"), " v ", side(pair.b, "B"));
    return button(label, null, () => onPick(pair), { "aria-pressed": pair === shown });
  });
  const legend = (letter, dub) => `${letter} is ${mark(dub)} (${dubs[dub].name})`;
  return [h("div.pairs", choices), h("p.remark", `${legend("A", shown.a)}; ${legend("B", shown.b)}.`)];
}
