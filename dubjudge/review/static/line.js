// The chosen line: its text, its sides, its findings and the verdict.

import { Deck } from "./deck.js";
import { button, byId, fill, h } from "./dom.js";
import { findingCard, fixedCard, region, spanInClip, withUnsaved } from "./findings.js";
import { statusPill } from "./list.js";
import { statusOf } from "./rows.js";
import { anchorView, observationsView, verdictView } from "./verdict.js";
import { dubMark } from "./words.js";

const UNMARKED_SPAN_S = 0.3;

export class Line {
  deck = new Deck(byId("deck"));
  detail = null;
  #selected = null; // { dub, id }
  #dub = 0; // the one that was last chosen, which stays so while the reference is heard
  #pair = null; // { a, b }
  #statuses = []; // beside each lane's name

  /** `ask` has `comment` and `add`, which open those dialogs. */
  constructor(run, desk, ask) {
    Object.assign(this, { run, desk, ask });
    this.deck.onChoose = () => {
      if (!this.detail) return;
      this.#dub = this.detail.sides[this.deck.active - 1]?.dub ?? this.#dub;
      this.#showJudgement();
      this.onSide?.();
    };
    new ResizeObserver(() => this.#showSelected()).observe(byId("findings"));
  }

  /** Nothing can be decided between leaving one line and seeing the next. */
  leave() {
    this.detail = null;
    this.deck.clear();
  }

  /** Selects the finding that `pick` chooses. With none it opens on `side`, where 0 is the reference. */
  show(detail, pick, side) {
    this.detail = detail;
    this.#pair = null;
    this.#selected = pick(this.findings) ?? null;
    const isReference = !this.#selected && side === 0;
    const lane = Math.max(1, this.laneOf(this.#selected?.dub ?? (isReference ? this.#dub : side - 1)));
    this.#dub = detail.sides[lane - 1].dub;
    this.#statuses = detail.sides.map(() => h("span"));
    const sides = detail.sides.map(({ dub, excerpt, is_preferred: isPreferred }, index) => ({
      title: this.run.dubs.length > 2 ? `Dub ${dub + 1}` : dubMark(dub, this.run.dubs.length),
      key: `${dub + 1}`,
      detail: this.run.dubs[dub].name,
      status: [this.#statuses[index], isPreferred && h("span.star", { title: "Preferred" }, "★")],
      excerpt,
    }));
    const reference = { title: "Reference", key: "0", excerpt: detail.reference };
    this.deck.show([reference, ...sides], isReference ? 0 : lane);
    this.update(detail);
    for (const id of ["findings", "judgement"]) byId(id).scrollTop = 0;
    this.#showSelected();
    this.onSide?.();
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
    const { row, sides = [] } = this.detail ?? {};
    const all = sides.flatMap((side) => [...side.findings, ...this.desk.draftsOn(row.id, side)]);
    return all.map((finding) => withUnsaved(finding, this.desk.unsavedOn(finding)));
  }

  get selected() {
    return this.findings.find((finding) => this.#isSelected(finding));
  }

  get dub() {
    return this.#dub;
  }

  /** The side that is heard: 0 for the reference, and the dubs from 1. */
  get side() {
    return this.deck.active && this.#dub + 1;
  }

  /** Where the waveforms' axis starts in the source's track, if the line has a place there. */
  get originS() {
    return this.detail?.reference?.start_s ?? null;
  }

  /** 0 if the line has no such dub. */
  laneOf(dub) {
    return this.detail.sides.findIndex((side) => side.dub === dub) + 1;
  }

  /** Null selects none. */
  select(finding) {
    this.#selected = finding;
    this.#showFindings();
    this.#showSelected();
  }

  /** Select a finding, and play it on its own side. */
  hear(finding) {
    this.deck.mark(null);
    this.deck.choose(this.laneOf(finding.dub));
    this.select(finding);
    this.replay();
  }

  /** The marked span or else the finding's, on the side that is chosen now. */
  replay() {
    const finding = this.selected;
    if (!this.detail || this.playElsewhere?.(finding)) return;
    const span = finding && spanInClip(finding, this.#sideOf(finding.dub).excerpt);
    this.deck.playSpan(this.deck.marked ?? span ?? { fromS: 0, toS: Infinity });
  }

  decide(action, comment = "", finding = this.selected) {
    if (!finding || finding.ruling === action) return;
    if (action === "reopen" && !["confirm", "waive"].includes(finding.ruling)) return;
    this.desk.decide(finding, action, comment);
    this.update();
    this.#showSelected();
  }

  markEdge(edge) {
    const { positionS, durationS } = this.deck.player;
    const { fromS, toS } = { fromS: 0, toS: durationS, ...this.deck.marked, [edge]: positionS };
    if (!durationS) return;
    const crossed = edge === "fromS" ? { fromS, toS: durationS } : { fromS: 0, toS };
    this.deck.mark(fromS <= toS ? { fromS, toS } : crossed);
  }

  /** What `askFinding` needs to add one here, or null if no line is open. */
  async placeToAdd() {
    const { detail, deck } = this;
    if (!detail || detail.row.id === null) return null;
    await deck.ready;
    deck.player.pause();
    const sideOf = (dub) => detail.sides.find((side) => side.dub === dub);
    const axisOf = (dub) => ({ stretch: 1, ...(sideOf(dub).excerpt ?? sideOf(dub)) });
    const { start_s: cueS, end_s: cueEndS } = detail.sides[0];
    const originS = detail.reference?.start_s ?? cueS;
    const cue = { fromS: Math.max(0, cueS - originS), toS: Math.max(0, cueEndS - originS) };
    const { positionS, durationS } = deck.player;
    // A clip starts ahead of its line, so a playhead that she has not moved means the whole line.
    const span = deck.marked ?? (positionS ? { fromS: positionS, toS: positionS + UNMARKED_SPAN_S } : cue);
    const trackEndS = (dub) => sideOf(dub).track_end_s ?? Infinity;
    const endOf = (dub) => {
      const { start_s: startS, stretch } = axisOf(dub);
      return Math.max(0, Math.min(Math.max(durationS, cue.toS), (trackEndS(dub) - startS) / stretch));
    };
    const add = ({ fromS, toS, ...fields }) => {
      const { start_s: startS, stretch } = axisOf(fields.dub);
      const inTrack = (timeS) => Number(Math.max(0, Math.min(trackEndS(fields.dub), startS + timeS * stretch)).toFixed(3));
      const added = this.desk.add({ ...fields, line_id: detail.row.id, start_s: inTrack(fromS), end_s: inTrack(toS) });
      if (this.detail?.row.key !== detail.row.key) return;
      deck.mark(null);
      deck.choose(this.laneOf(added.dub));
      this.select(added);
    };
    return { dubs: detail.sides.map((side) => side.dub), dub: this.#dub, span, endOf, add };
  }

  nextPair() {
    const pairs = this.#pairs;
    this.#pair = pairs[(pairs.indexOf(this.#shownPair) + 1) % pairs.length];
    if (this.detail) this.#showJudgement();
  }

  #isSelected({ dub, id }) {
    return dub === this.#selected?.dub && id === this.desk.idOf(this.#selected);
  }

  /** A card that is taller than its pane shows its top. */
  #showSelected() {
    const card = byId("findings").querySelector("[aria-current=true]");
    card?.scrollIntoView({ block: "nearest" });
    card?.firstChild.scrollIntoView({ block: "nearest" });
  }

  #sideOf(dub) {
    return this.detail.sides[this.laneOf(dub) - 1];
  }

  get #side() {
    return this.#sideOf(this.#dub);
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
        said(this.run.text_label, text, this.run.target_language),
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
        comment: this.ask.comment,
      };
      const action = this.#sideOf(finding.dub).actions?.[finding.id];
      return findingCard(finding, { mark: this.#mark(finding.dub), isSelected: this.#isSelected(finding), act, action });
    });
    const fixed = detail.sides.flatMap(({ dub, fixed = [] }) => fixed.map((each) => fixedCard(each, this.#mark(dub))));
    const notes = detail.sides.flatMap(({ dub, notes = [] }) =>
      notes.map((note) => h("p.note", this.#mark(dub) && h("span.mark", this.#mark(dub)), note)));
    fill(
      byId("findings"),
      h("header", h("h2", "Findings"), detail.row.id !== null && button("Add", "a", this.ask.add, { class: "quiet" })),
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
