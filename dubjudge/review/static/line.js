// The chosen line: its text, its sides, its findings and the verdict.

import { Deck } from "./deck.js";
import { button, byId, fill, h } from "./dom.js";
import { findingCard, fixedCard, region, spanInClip, withUnsaved } from "./findings.js";
import { askComment, askFinding } from "./forms.js";
import { statusPill } from "./list.js";
import { statusOf } from "./rows.js";
import { anchorView, observationsView, verdictView } from "./verdict.js";
import { dubMark } from "./words.js";

const UNMARKED_SPAN_S = 0.3;

export class Line {
  deck = new Deck(byId("deck"));
  detail = null;
  #selected = null; // { dub, id }
  #pair = null; // { a, b }
  #statuses = []; // beside each lane's name

  constructor(run, desk) {
    Object.assign(this, { run, desk });
    this.deck.onChoose = () => this.detail && this.#showJudgement();
  }

  /** Nothing can be decided between leaving one line and seeing the next. */
  leave() {
    this.detail = null;
    this.deck.clear();
  }

  /** Selects the finding that `pick` chooses among the line's. */
  show(detail, pick) {
    this.detail = detail;
    this.#pair = null;
    this.#selected = pick(this.findings) ?? null;
    this.#statuses = detail.sides.map(() => h("span"));
    const sides = detail.sides.map(({ dub, excerpt, is_preferred: isPreferred }, index) => ({
      title: this.run.dubs.length > 2 ? `Dub ${dub + 1}` : dubMark(dub, this.run.dubs.length),
      key: `${dub + 1}`,
      detail: this.run.dubs[dub].name,
      status: [this.#statuses[index], isPreferred && h("span.star", { title: "Preferred" }, "★")],
      excerpt,
    }));
    const reference = { title: "Reference", key: "0", excerpt: detail.reference };
    this.deck.show([reference, ...sides], Math.max(1, this.laneOf(this.#selected?.dub)));
    this.update(detail);
    for (const id of ["findings", "judgement"]) byId(id).scrollTop = 0;
  }

  /** The same line with later decisions. The sound plays on. */
  update(detail = this.detail) {
    if (!detail) return;
    this.detail = detail;
    const { row, sides } = detail;
    sides.forEach(({ dub }, index) => fill(this.#statuses[index], statusPill(row.statuses[dub])));
    this.#showJudgement();
    this.#showFindings();
  }

  get findings() {
    const all = this.detail?.sides.flatMap((side) => side.findings) ?? [];
    return all.map((finding) => withUnsaved(finding, this.desk.unsavedOn(finding)));
  }

  get selected() {
    return this.findings.find((finding) => this.#isSelected(finding));
  }

  /** 0 if the line has no such dub. */
  laneOf(dub) {
    return this.detail.sides.findIndex((side) => side.dub === dub) + 1;
  }

  /** Select a finding, and play it on its own side. */
  hear(finding) {
    this.#selected = finding;
    this.deck.mark(null);
    this.deck.choose(this.laneOf(finding.dub));
    this.#showFindings();
    byId("findings").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    this.replay();
  }

  /** The marked span or else the finding's, on the side that is chosen now. */
  replay() {
    const finding = this.selected;
    const span = finding && spanInClip(finding, this.#sideOf(finding.dub).excerpt);
    this.deck.playSpan(this.deck.marked ?? span ?? { fromS: 0, toS: Infinity });
  }

  decide(action, comment = "", finding = this.selected) {
    if (!finding || finding.ruling === action) return;
    if (action === "reopen" && !["confirm", "waive"].includes(finding.ruling)) return;
    this.desk.decide(finding, action, comment);
    this.update();
  }

  comment() {
    const finding = this.selected;
    if (finding) askComment(finding, (words) => this.decide("comment", words, finding));
  }

  markEdge(edge) {
    const { positionS, durationS } = this.deck.player;
    const { fromS, toS } = { fromS: 0, toS: durationS, ...this.deck.marked, [edge]: positionS };
    if (!durationS) return;
    const crossed = edge === "fromS" ? { fromS, toS: durationS } : { fromS: 0, toS };
    this.deck.mark(fromS <= toS ? { fromS, toS } : crossed);
  }

  add() {
    const { detail, deck } = this;
    if (!detail || detail.row.id === null) return;
    deck.player.pause();
    const { start_s: cueS, end_s: cueEndS } = detail.sides[0];
    const durationS = Math.max(deck.player.durationS, cueEndS - cueS);
    const fromS = deck.player.positionS;
    const span = deck.marked ?? { fromS, toS: Math.min(durationS, fromS + UNMARKED_SPAN_S) };
    const dubs = detail.sides.map((side) => side.dub);
    askFinding({ run: this.run, dubs, dub: this.#side.dub, span, durationS }, (added) => {
      const side = detail.sides[dubs.indexOf(added.dub)];
      const { start_s: startS, stretch = 1 } = side.excerpt ?? side;
      const inTrack = (timeS) => Math.max(0, Number((startS + timeS * stretch).toFixed(3)));
      const { fromS, toS, ...fields } = added;
      this.desk.add({ ...fields, line_id: detail.row.id, start_s: inTrack(fromS), end_s: inTrack(toS) });
      deck.mark(null);
    });
  }

  nextPair() {
    const pairs = this.#pairs;
    this.#pair = pairs[(pairs.indexOf(this.#shownPair) + 1) % pairs.length];
    if (this.detail) this.#showJudgement();
  }

  #isSelected({ dub, id }) {
    return dub === this.#selected?.dub && id === this.#selected.id;
  }

  #sideOf(dub) {
    return this.detail.sides[this.laneOf(dub) - 1];
  }

  /** The dub that is being heard; while the reference is, the selected finding's. */
  get #side() {
    const { sides } = this.detail;
    return sides[this.deck.active - 1] ?? this.#sideOf(this.#selected?.dub) ?? sides[0];
  }

  get #pairs() {
    return this.detail?.pairs.filter(({ a, b }) => [a, b].includes(this.#side.dub)) ?? [];
  }

  get #shownPair() {
    return this.#pairs.find(({ a, b }) => a === this.#pair?.a && b === this.#pair.b) ?? this.#pairs[0];
  }

  #mark(dub) {
    return this.run.dubs.length > 1 && dubMark(dub, this.run.dubs.length);
  }

  #showHead() {
    const { row } = this.detail;
    const { text, transcript, dub } = this.#side;
    const said = (label, words, lang) => words && [h("dt", label), h("dd", { dir: "auto", lang }, words)];
    const place = [row.character, row.time].filter(Boolean).join(" · ");
    fill(
      byId("line-head"),
      h("header", h("h1", row.id === null ? "Programme" : `Line ${row.id}`), h("span.soft", place), statusPill(statusOf(row))),
      h(
        "dl.script",
        said("Source", row.source_text, this.run.source_language),
        said("Script", text, this.run.target_language),
        row.id !== null && said(`Heard${this.#mark(dub) ? ` in ${this.#mark(dub)}` : ""}`, transcript || "–", this.run.target_language),
      ),
    );
  }

  #showJudgement() {
    this.#showHead();
    const pair = this.#shownPair;
    const onPick = (picked) => {
      this.#pair = picked;
      this.#showJudgement();
    };
    fill(
      byId("judgement"),
      pair ? verdictView(pair, this.#pairs, this.run.dubs, onPick) : observationsView(this.#side),
    );
  }

  #showFindings() {
    const { findings, detail } = this;
    const cards = findings.map((finding) => {
      const act = {
        play: () => this.hear(finding),
        decide: (action) => this.decide(action),
        comment: () => this.comment(),
      };
      return findingCard(finding, { mark: this.#mark(finding.dub), isSelected: this.#isSelected(finding), act });
    });
    const fixed = detail.sides.flatMap(({ dub, fixed = [] }) => fixed.map((each) => fixedCard(each, this.#mark(dub))));
    const notes = detail.sides.flatMap(({ dub, notes = [] }) =>
      notes.map((note) => h("p.note", this.#mark(dub) && h("span.mark", this.#mark(dub)), note)));
    fill(
      byId("findings"),
      h("header", h("h2", "Findings"), detail.row.id !== null && button("Add", "a", () => this.add(), { class: "quiet" })),
      !cards.length && h("p.soft", "None on this line."),
      h("ul", cards, fixed),
      notes,
      anchorView(detail.anchor),
    );
    const regions = detail.sides.map(({ dub, excerpt }) =>
      findings
        .filter((finding) => finding.dub === dub && finding.time)
        .map((finding) => region(finding, excerpt, this.#isSelected(finding), () => this.hear(finding))));
    this.deck.showRegions([[], ...regions]);
  }
}
