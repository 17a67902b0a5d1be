// The picture, the scene and the episode's timeline, kept in step with the open line.
//
// There is one playhead. It is the line's, until she plays on or moves beyond the line's clips.
// Then the scene leads and the line follows, until she plays or points in a line again.

import { button, byId, fill, h } from "./dom.js";
import { clearNotice, notify } from "./notices.js";
import { Picture } from "./picture.js";
import { isWanted } from "./rows.js";
import { Scene } from "./scene.js";
import { Timeline } from "./timeline.js";
import { clock, dubMark } from "./words.js";

// A line opens in the pause before its cue, so that it is drawn when the first word comes.
const OPENS_EARLY_S = 1;
const LEAD_IN_S = 2;
const JUMP_S = 5;

export class Viewer {
  #run;
  #screening;
  #line;
  #on;
  #scene;
  #timeline;
  #picture = null;
  #cues = [];
  #filter;
  #side = 1;
  #followed = null; // the key of the line that the scene has reached
  #isAsDelivered = false;
  #wasPlaying = false;
  #frame;
  #playOn = button("Play on", "y", () => this.playOn());
  #position = h("output", { "aria-live": "off" });
  #heard = h("span.heard");
  #asDelivered = button("As delivered", "d", () => this.#flipSync(), { "aria-pressed": false });
  #syncNote = h("span");

  /** `on` has `follow(key, side)` to open a line that the scene has reached, and `pick(mark)`. */
  constructor(run, screening, line, on) {
    this.#run = run;
    this.#screening = screening;
    this.#line = line;
    this.#on = on;
    const error = ({ message }) => notify("scene", "fail", `The scene stopped. ${message}`);
    this.#scene = new Scene(run.edition, screening, { change: () => this.#sceneChanged(), error });
    this.#timeline = new Timeline(screening.duration_s, run.dubs.length, { seek: (timeS) => this.#lead(timeS), pick: on.pick });
    const marks = run.dubs.length === 2 && h("div.dub-marks", run.dubs.map((_, dub) => h("span", dubMark(dub, 2))));
    fill(byId("timeline"), this.#playOn, h("span.where", this.#position, this.#heard), marks, this.#timeline.element);
    byId("timeline").hidden = false;
    if (screening.picture) this.#addPicture();
    reportLostFiles(screening);
    line.deck.onMove = () => this.#show();
    line.onSide = () => this.#listenTo(line.side);
    line.playElsewhere = (finding) => this.#playWithoutClips(finding);
  }

  get isLeading() {
    return this.#line.deck.lead !== null;
  }

  /** The marks are the findings that the filters admit. */
  showRows(rows, filter) {
    this.#filter = filter;
    this.#cues = rows.filter((row) => row.id !== null).sort((one, other) => one.start_s - other.start_s);
    const marks = rows.flatMap(({ key, id, findings }) =>
      findings
        .filter((finding) => finding.start_s !== null && isWanted(finding, filter))
        .map((finding) => ({ ...finding, key, name: id === null ? "Programme" : `Line ${id}`, timeS: this.#inSource(finding) })));
    this.#timeline.show(this.#cues, marks);
    if (!this.#line.detail && !this.isLeading) this.#listenTo(Number(filter.dub) + 1);
  }

  /** Give the playhead back to the line. */
  release() {
    if (!this.isLeading) return;
    this.#line.deck.lead = null;
    this.#scene.pause();
  }

  pause() {
    if (this.#scene.isPlaying) this.#scene.pause();
  }

  playOn() {
    if (this.#scene.isPlaying) return this.#scene.pause();
    clearNotice("scene");
    this.#lead(this.#positionS);
    this.#scene.play();
  }

  /** Also while no waveforms are there to choose from. */
  chooseSide(side) {
    if (side >= this.#screening.sides.length) return;
    const line = this.#line;
    if (line.detail) line.deck.choose(side && line.laneOf(side - 1));
    this.#listenTo(side);
  }

  commands() {
    const jump = (key) => this.#lead(this.#positionS + (key === "[" ? -JUMP_S : JUMP_S));
    const ofScene = [
      { keys: ["y"], does: "Play on through the scene, or pause", hint: "play on", run: () => this.playOn() },
      { keys: ["[", "]"], does: `Back or on by ${JUMP_S} s in the scene`, repeats: true, run: jump },
    ];
    if (!this.#picture) return ofScene;
    return [
      ...ofScene,
      { keys: [",", "."], does: "One frame back or on", hint: "frame", hinted: 2, repeats: true, run: (key) => this.#step(key === "," ? -1 : 1) },
      { keys: ["d"], does: "The dub's sync as delivered, or corrected", run: () => this.#flipSync() },
      { keys: ["f"], does: "The picture on the full screen", run: flipFullScreen },
    ];
  }

  #addPicture() {
    const picture = new Picture(this.#run.edition, this.#screening.picture);
    this.#picture = picture;
    this.#scene.beforePlay = this.#line.deck.player.beforePlay = () => picture.ready();
    const step = (label, name, by) => button(label, null, () => this.#step(by), { "aria-label": name, title: name });
    const controls = [step("‹", "One frame back", -1), picture.timecode, step("›", "One frame on", 1)];
    const bar = h("div.transport", controls, h("span.gap"), button("Full screen", "f", flipFullScreen));
    picture.element.title = this.#screening.picture.name;
    fill(byId("viewer"), picture.element, bar, h("div.transport.sync", this.#syncNote, this.#asDelivered));
    byId("beside").append(byId("judgement"));
    byId("beside").hidden = false;
  }

  get #positionS() {
    const { originS, deck, detail, selected } = this.#line;
    if (this.isLeading || !detail) return this.#scene.positionS;
    if (originS !== null) return originS + deck.player.positionS;
    return selected?.time ? this.#inSource(selected) : Math.max(0, detail.row.start_s);
  }

  /** The scene takes the playhead, at this time. */
  #lead(timeS) {
    const scene = this.#scene;
    const { deck } = this.#line;
    if (!this.isLeading) {
      const count = this.#screening.sides.length;
      deck.player.pause();
      this.#followed = this.#line.detail?.row.id === null ? this.#cueAt(timeS)?.key : this.#line.detail?.row.key;
      deck.lead = {
        get isPlaying() {
          return scene.isPlaying;
        },
        toggle: () => this.playOn(),
        nudge: (byS) => scene.seek(scene.positionS + byS),
        step: (by) => this.chooseSide((this.#side + by + count) % count),
        release: () => this.release(),
      };
    }
    scene.seek(timeS);
  }

  #step(by) {
    const { originS, deck } = this.#line;
    this.pause();
    deck.player.pause();
    const timeS = this.#picture.middleOf(this.#picture.frameAt(this.#positionS) + by);
    const isInLine = !this.isLeading && originS !== null && timeS >= originS && timeS <= originS + deck.player.durationS;
    if (isInLine) deck.seek(timeS - originS);
    else this.#lead(timeS);
  }

  /** A finding such as a sync break has a time and no clip, so the scene plays it. */
  #playWithoutClips(finding) {
    const { reference, sides } = this.#line.detail;
    if (!finding?.time || reference || sides.some((side) => side.excerpt)) return false;
    this.release();
    this.#lead(this.#inSource(finding) - LEAD_IN_S);
    this.#scene.play();
    return true;
  }

  #listenTo(side) {
    this.#side = side;
    const count = this.#run.dubs.length;
    this.#heard.textContent = side === 0 ? "Reference" : count > 1 ? `Dub ${dubMark(side - 1, count)}` : "Dub";
    this.#show();
  }

  #flipSync() {
    this.#isAsDelivered = !this.#isAsDelivered;
    this.#asDelivered.setAttribute("aria-pressed", this.#isAsDelivered);
    this.#show();
  }

  #sceneChanged() {
    const { isPlaying } = this.#scene;
    this.#playOn.firstChild.textContent = isPlaying ? "Pause" : "Play on";
    if (this.#wasPlaying && !isPlaying) this.#line.deck.drawPitch();
    this.#wasPlaying = isPlaying;
    this.#follow();
    this.#line.deck.showPosition();
  }

  #cueAt(timeS) {
    return this.#cues.findLast(({ start_s: startS }, index) =>
      timeS >= Math.min(startS, Math.max(startS - OPENS_EARLY_S, this.#cues[index - 1]?.end_s ?? 0)));
  }

  /** Opens the line that the scene has reached, and moves the line's playhead with the scene's. */
  #follow() {
    cancelAnimationFrame(this.#frame);
    if (!this.isLeading) return;
    const { positionS, isPlaying } = this.#scene;
    const { originS, deck, detail } = this.#line;
    const key = this.#cueAt(positionS)?.key;
    // A clip may start well before its cue, and playing it must not open the line before.
    const isAhead = originS !== null && positionS >= originS && positionS < detail.row.start_s;
    if (key && key !== this.#followed && !isAhead) {
      this.#followed = key;
      this.#on.follow(key, () => this.#side).then(() => this.#follow());
    }
    if (originS !== null) deck.player.seek(positionS - originS);
    else this.#show();
    this.#selectNear(positionS, isPlaying);
    if (isPlaying) this.#frame = requestAnimationFrame(() => this.#follow());
  }

  /** Nothing is selected while lines pass, so that a key cannot decide on one that just came up. */
  #selectNear(positionS, isPlaying) {
    const line = this.#line;
    if (!line.detail || line.detail.row.id === null) return;
    const gapS = (finding) => Math.abs(this.#inSource(finding) - positionS);
    const own = isPlaying ? [] : line.findings.filter((each) => isWanted(each, this.#filter) && [0, each.dub + 1].includes(this.#side));
    const [nearest = null] = own.sort((one, other) => gapS(one) - gapS(other));
    if (nearest?.id !== line.selected?.id || nearest?.dub !== line.selected?.dub) line.select(nearest);
  }

  #show() {
    const { deck, detail } = this.#line;
    // Between two lines the picture holds, in place of a flash of somewhere else.
    if (!this.isLeading && !detail && byId("overview").hidden) return;
    const timeS = this.#positionS;
    const alignment = this.#screening.sides[this.#side];
    const lateS = inDub(alignment, timeS) - timeS;
    this.#scene.listenTo(this.#side, deck.isMatched);
    this.#timeline.showPosition(timeS);
    this.#position.textContent = clock(timeS);
    if (!this.#picture) return;
    this.#picture.show(this.#isAsDelivered ? timeS + lateS : timeS);
    const note = `${Math.abs(lateS).toFixed(2)} s ${lateS > 0 ? "late" : "early"} here${this.#isAsDelivered ? "" : "; shown corrected"}`;
    if (this.#syncNote.textContent !== note) this.#syncNote.textContent = note;
    this.#syncNote.parentNode.hidden = Math.abs(lateS) < 0.005;
  }

  /** A finding's time is in its dub's track. */
  #inSource({ dub, start_s: timeS }) {
    const alignment = this.#screening.sides[dub + 1];
    const passed = alignment.breaks.filter(([atS]) => inDub(alignment, atS) <= timeS);
    return Math.max(0, (timeS - alignment.offset_s - stepsOf(passed)) / alignment.stretch);
  }
}

const stepsOf = (breaks) => breaks.reduce((sum, [, stepS]) => sum + stepS, 0);

function inDub({ offset_s: offsetS, stretch, breaks }, timeS) {
  return offsetS + stretch * timeS + stepsOf(breaks.filter(([atS]) => atS <= timeS));
}

function flipFullScreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else byId("viewer").requestFullscreen();
}

function reportLostFiles({ lost_picture: picture, lost_tracks: tracks }) {
  if (!picture && !tracks.length) return;
  const parts = [
    picture,
    tracks.length > 0 && `Playing on is silent between lines, since ${tracks.join(", ")} moved or changed after the audit.`,
    "Every line still plays. Put the files beside the run's folder and reload",
  ];
  const text = `${parts.filter(Boolean).join(" ")}${picture ? ", or start again with: dubjudge review RUN --video FILE" : "."}`;
  notify("files", "plain", text, button("Dismiss", null, () => clearNotice("files")));
}
