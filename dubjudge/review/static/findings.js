// A line's findings, as cards and as regions.

import { button, h } from "./dom.js";
import { capitalised, measurement, spaced, UNMET } from "./words.js";

const RULINGS = { confirm: "Confirmed", waive: "Waived", added: "Added by a reviewer" };
const DEEDS = { confirm: "confirmed it", waive: "waived it", reopen: "reopened it", comment: "" };

/** Where a finding lies in its clip, whose time t is `start_s + t * stretch` in the track. */
export function spanInClip(finding, excerpt) {
  if (!excerpt || !finding.time) return { fromS: 0, toS: Infinity };
  const inClip = (timeS) =>
    Math.max(0, Math.min(excerpt.duration_s, (timeS - excerpt.start_s) / excerpt.stretch));
  return { fromS: inClip(finding.start_s), toS: inClip(finding.end_s) };
}

/** The finding as it will be once the decisions that are on their way have been saved. */
export function withUnsaved(finding, decisions) {
  let { ruling } = finding;
  for (const { action } of decisions) {
    if (action === "reopen") ruling = finding.origin === "reviewer" ? "added" : null;
    else if (action !== "comment") ruling = action;
  }
  const unsaved = decisions.map((decision) => ({ ...decision, isUnsaved: true }));
  return { ...finding, ruling, decisions: [...finding.decisions, ...unsaved] };
}

export function region(finding, excerpt, isSelected, onClick) {
  const tones = [finding.ruling === "waive" ? "waived" : finding.severity, isSelected && "selected"];
  // Minor findings can be many, and their labels would hide the waveform.
  const label = isSelected || finding.severity !== "minor" ? spaced(finding.kind) : undefined;
  return { ...spanInClip(finding, excerpt), label, tones, onClick };
}

/** `act` has `play`, `decide(action)` and `comment`. `mark` names the dub, if there are several.
 *  `action` is what the studio will be told. */
export function findingCard(finding, { mark, isSelected, act, action }) {
  const { severity, ruling, answer } = finding;
  // An answer is logged as a comment too.
  const decisions = finding.decisions.filter(({ at }) => at !== answer?.at);
  const onclick = (event) => event.target.closest("button") || act.play();
  return h(
    `li.finding.${ruling === "waive" ? "waived" : severity}`,
    { "aria-current": isSelected, onclick },
    h(
      "div.finding-head",
      mark && h("span.mark", mark),
      h("b", capitalised(finding.kind)),
      h("span.severity", severity),
      finding.is_new && h("span.tag", "new"),
      ruling && h(`span.tag.ruling.${ruling}`, RULINGS[ruling]),
      action?.cause && h("span.soft", `cause: ${spaced(action.cause)}`),
      answer?.is_unmet && h("span.tag.unmet", UNMET),
      finding.isUnsaved && h("i.soft", "not saved yet"),
      finding.time && h("time", finding.time),
    ),
    h("p", { dir: "auto" }, finding.message),
    isSelected && [
      action ? h("p.action", actionWords(action)) : finding.fix && h("p.fix", finding.fix),
      finding.origin !== "reviewer" && h("p.evidence", evidence(finding)),
    ],
    answer && answerView(answer),
    history(decisions.filter((each) => isSelected || each.comment || each.isUnsaved)),
    isSelected && actions(ruling, act),
  );
}

export function fixedCard(finding, mark) {
  const head = [mark && h("span.mark", mark), h("b", capitalised(finding.kind)), h("span.tag.fixed", "Fixed")];
  return h("li.finding.gone", h("div.finding-head", head), h("p", { dir: "auto" }, finding.message));
}

function actionWords({ goes_to: person, direction }) {
  return `${person === "listener" ? "To check" : `For the ${person}`}: ${direction}`;
}

function answerView({ reply, comment, is_of_earlier_delivery: isEarlier }) {
  const who = isEarlier ? "The studio, on the last delivery: " : "The studio: ";
  return h("p.answer", who, reply && h("b", reply), reply && comment && ". ", h("bdi", comment));
}

function evidence({ evidence: numbers, confidence, origin }) {
  const parts = Object.entries(numbers).map(([name, value]) => measurement(name, value));
  if (origin === "model") parts.push("heard by the language model, not measured");
  return [...parts, `confidence\u00a0${confidence.toFixed(2)}`].join(" · ");
}

function history(decisions) {
  const entries = decisions.map(({ reviewer, action, comment, at, isUnsaved }) =>
    h(
      "li",
      { title: new Date(at).toLocaleString() },
      h("b", reviewer ?? (action === "reopen" && comment ? "A redelivery" : "A reviewer")),
      DEEDS[action] && ` ${DEEDS[action]}`,
      comment && [": ", h("bdi", comment)],
      isUnsaved && h("i", " (not saved yet)"),
    ));
  return entries.length > 0 ? h("ul.history", entries) : null;
}

function actions(ruling, act) {
  const choice = (label, key, action) =>
    button(label, key, () => act.decide(action), { "aria-pressed": ruling === action });
  return h(
    "div.actions",
    choice("Confirm", "c", "confirm"),
    choice("Waive", "w", "waive"),
    button("Comment", "t", act.comment),
    ["confirm", "waive"].includes(ruling) && button("Reopen", "u", () => act.decide("reopen")),
  );
}
