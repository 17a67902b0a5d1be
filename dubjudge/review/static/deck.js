// A line's sides on one time axis, with one playhead.

import { loadSamples, RATE_HZ } from "./clips.js";
import { button, fill, h } from "./dom.js";
import { Lane } from "./lane.js";
import { gainsFor, peakOf } from "./loudness.js";
import { pitchDrawings } from "./pitch.js";
import { Player } from "./player.js";
import { clock } from "./words.js";

const LEAD_IN_S = 0.6;
const TAIL_S = 0.4;
const MAX_ZOOM = 16;
const MIN_DRAG_PX = 4;
const SWITCHES = {
  loop: { key: "l", label: "Loop", does: "Loop" },
  match: { key: "m", label: "Match loudness", does: "Match loudness, or hear the true levels" },
  pitch: { key: "p", label: "Pitch", does: "Show pitch" },
  spectrogram: { key: "g", label: "Spectrogram", does: "Show spectrograms" },
};

export class Deck {
  player = new Player(() => this.showPosition());
  lanes = [];
  active = 0;
  marked = null; // { fromS, toS }
  ready = Promise.resolve();
  // While the scene plays in the deck's place: `{ isPlaying, toggle(), nudge(byS), step(by), release() }`.
  lead = null;
  #on = { loop: false, match: true, pitch: true, spectrogram: false };
  #buttons = {};
  #zoom = 1;
  #regions = [];
  #frame;
  #shown = []; // the last line's lanes stay in sight until the next are ready, to spare a flash
  #playButton = button("", "Space", () => this.toggle(), { class: "play" });
  #position = h("output.position", { "aria-live": "off" });
  #ruler = h("div.ruler");
  #playhead = h("div.playhead");
  #marker = h("div.marker", { hidden: "" });
  #axis = h("div.axis", this.#marker, this.#playhead);
  #stack = h("div.stack");
  #scroller = h("div.scroller", this.#stack);

  constructor(element, switches = Object.keys(SWITCHES)) {
    this.element = element;
    for (const name of switches) {
      const { label, key } = SWITCHES[name];
      const pressed = { "aria-pressed": this.#on[name] };
      this.#buttons[name] = button(label, key, () => this.#flip(name), pressed);
    }
    const switcher = button("Switch side", "s", () => this.step(1));
    const transport = [this.#playButton, switcher, this.#position, Object.values(this.#buttons)];
    fill(element, h("div.transport", transport), this.#scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
    // A spectrogram arrives after its waveform, and pushes the lanes below it down.
    new ResizeObserver(() => this.#showActive()).observe(this.#stack);
  }

  get isMatched() {
    return this.#on.match;
  }

  /** Each side is `{ title, key, excerpt, detail?, status? }`. */
  show(sides, active) {
    this.clear();
    this.active = active;
    this.element.dataset.size = sides.length > 4 ? "many" : sides.length > 2 ? "some" : "few";
    const ready = Promise.all(sides.map(withSamples)).then(async (loaded) => {
      if (this.ready !== ready) return;
      const length = Math.max(RATE_HZ / 10, ...loaded.map((side) => side.samples.length));
      this.lanes = loaded.map((side, index) => this.#lane(padded(side, length), index));
      this.player.load(this.lanes.map((lane) => lane.side.samples));
      this.#shown.forEach((lane) => lane.destroy());
      this.#shown = this.lanes;
      fill(this.#stack, this.#ruler, this.lanes.map((lane) => lane.element), this.#axis);
      this.#setZoom(1);
      await this.#draw();
      if (this.ready === ready) this.element.dataset.state = "ready";
    });
    this.ready = ready;
  }

  clear() {
    this.ready = Promise.resolve();
    this.lanes = [];
    this.#regions = [];
    this.player.load([]);
    this.mark(null);
    this.element.dataset.state = "loading";
  }

  /** A list of regions per side: see `Lane.showRegions`. */
  showRegions(regions) {
    this.#regions = regions;
    this.lanes.forEach((lane, index) => lane.showRegions(regions[index] ?? []));
  }

  choose(index) {
    this.active = index;
    const { gains } = this.#gains();
    this.player.setLevels(gains.map((gain, each) => (each === index ? gain : 0)));
    this.lanes.forEach(({ element }, each) => {
      element.firstChild.setAttribute("aria-pressed", each === index);
    });
    this.#showActive();
    this.showPosition();
    this.onChoose?.();
  }

  step(by) {
    const count = this.lanes.length;
    if (count) this.choose((this.active + by + count) % count);
    else this.lead?.step(by);
  }

  toggle() {
    return this.lead ? this.lead.toggle() : this.#whenReady(() => this.player.toggle());
  }

  seek(timeS) {
    this.lead?.release();
    this.player.seek(timeS);
  }

  /** With a lead-in. Afterwards the playhead rests at the span's start. */
  playSpan({ fromS, toS }) {
    this.lead?.release();
    this.onPlay?.();
    return this.#whenReady(() => {
      const restS = Math.min(fromS, this.player.durationS);
      const leadS = Math.max(0, restS - LEAD_IN_S);
      const endS = Math.min(toS + TAIL_S, this.player.durationS);
      this.player.play({ fromS: leadS, toS: endS, restS, loopFromS: leadS });
    });
  }

  mark(span) {
    this.marked = span;
    this.#marker.hidden = !span;
    if (!span) return;
    this.#marker.style.left = `${(100 * span.fromS) / this.player.durationS}%`;
    this.#marker.style.width = `${(100 * (span.toS - span.fromS)) / this.player.durationS}%`;
  }

  commands() {
    const { player } = this;
    const nudge = (key, event) => {
      const byS = (key === "←" ? -1 : 1) * (event.shiftKey ? 0.02 : 0.25);
      if (this.lead) this.lead.nudge(byS);
      else player.seek(player.positionS + byS);
    };
    const zoom = (key) => {
      this.#setZoom(this.#zoom * (key === "-" ? 0.5 : 2));
      this.#draw();
    };
    return [
      { keys: ["Space"], does: "Play or pause", hint: "play", run: () => this.toggle() },
      { keys: ["s", "S"], does: "Next or previous side, at the same position", hint: "switch side",
        run: (key) => this.step(key === "s" ? 1 : -1) },
      { keys: ["←", "→"], does: "Move by 0.25 s; with Shift, 0.02 s", repeats: true, run: nudge },
      { keys: ["Home"], does: "Back to the start", run: () => this.seek(0) },
      { keys: ["+", "=", "-"], caps: ["+", "-"], does: "Zoom in or out", run: zoom },
      ...Object.keys(this.#buttons).map((name) => (
        { keys: [SWITCHES[name].key], does: SWITCHES[name].does, run: () => this.#flip(name) })),
    ];
  }

  async #whenReady(action) {
    const { ready } = this;
    await ready;
    if (ready === this.ready) action();
  }

  #gains() {
    return gainsFor(this.lanes.map((lane) => lane.side), this.#on.match);
  }

  #lane(side, index) {
    const onChoose = () => this.choose(index);
    return new Lane(side, side.key, { onChoose, onPoint: (event, onRegion) => this.#point(event, index, onRegion) });
  }

  /** A click moves the playhead, or on a region calls `onRegion`. A drag marks a span. */
  #point(down, index, onRegion) {
    if (down.button !== 0 || !this.lanes.length) return;
    const track = down.currentTarget;
    const timeAt = ({ clientX }) => {
      const { left, width } = track.getBoundingClientRect();
      return Math.max(0, Math.min(1, (clientX - left) / width)) * this.player.durationS;
    };
    const startS = timeAt(down);
    this.choose(index);
    this.mark(null);
    this.seek(startS);
    track.setPointerCapture(down.pointerId);
    track.onpointermove = (move) => {
      if (Math.abs(move.clientX - down.clientX) < MIN_DRAG_PX) return;
      this.mark({ fromS: Math.min(startS, timeAt(move)), toS: Math.max(startS, timeAt(move)) });
    };
    track.onpointerup = () => this.marked || onRegion?.();
    track.onlostpointercapture = () => (track.onpointermove = track.onpointerup = null);
  }

  #showActive() {
    const lane = this.lanes[this.active]?.element;
    if (!lane) return;
    const { scrollTop, clientHeight } = this.#scroller;
    const lowest = lane.offsetTop + lane.offsetHeight - clientHeight;
    this.#scroller.scrollTop = Math.min(lane.offsetTop, Math.max(scrollTop, lowest));
  }

  #flip(name) {
    this.#on[name] = !this.#on[name];
    this.#buttons[name].setAttribute("aria-pressed", this.#on[name]);
    this.player.isLooping = this.#on.loop;
    if (name !== "loop") this.#draw();
    this.onMove?.();
  }

  #setZoom(zoom) {
    this.#zoom = Math.max(1, Math.min(MAX_ZOOM, zoom));
    this.#stack.style.setProperty("--zoom", this.#zoom);
  }

  async #draw() {
    const { lanes, player: { durationS } } = this;
    const plugin = this.#on.spectrogram ? await import("../vendor/spectrogram.js") : null;
    if (lanes !== this.lanes || !lanes.length) return;
    const { gains, peak } = this.#gains();
    const first = lanes.find(({ side }) => side.excerpt && !side.problem);
    lanes.forEach((lane, index) => {
      lane.destroy();
      const scale = (0.96 * gains[index]) / (peak || 1);
      lane.draw({ durationS, scale, ruler: lane === first && this.#ruler, Spectrogram: plugin?.default });
    });
    this.showRegions(this.#regions);
    this.choose(this.active);
    this.drawPitch();
  }

  /** Not while the scene plays, when the server has the picture to make. */
  async drawPitch() {
    if (this.lead?.isPlaying) return;
    const { lanes } = this;
    const sides = lanes.map((lane) => lane.side);
    let [drawings, problem] = [[], ""];
    try {
      if (this.#on.pitch) drawings = await pitchDrawings(sides, this.player.durationS);
    } catch (error) {
      problem = error.message;
    }
    this.#buttons.pitch?.setAttribute("title", problem);
    this.#buttons.pitch?.classList.toggle("broken", problem !== "");
    lanes.forEach((lane, index) => lane.showPitch(this.#on.pitch && drawings[index]));
  }

  showPosition() {
    const { positionS, durationS, isPlaying } = this.player;
    const { start_s: startS = 0, stretch = 1 } = this.lanes[this.active]?.side.excerpt ?? {};
    const xPx = (this.#axis.clientWidth * positionS) / (durationS || 1);
    const { scrollLeft, clientWidth } = this.#scroller;
    const roomPx = clientWidth - this.#axis.offsetLeft;
    if (xPx < scrollLeft || xPx > scrollLeft + roomPx) this.#scroller.scrollLeft = xPx - roomPx / 4;
    this.#playhead.style.translate = `${(100 * positionS) / (durationS || 1)}%`;
    this.#position.textContent = clock(Math.max(0, startS + positionS * stretch));
    this.#playButton.setAttribute("aria-label", (this.lead?.isPlaying ?? isPlaying) ? "Pause" : "Play");
    this.onMove?.();
    cancelAnimationFrame(this.#frame);
    if (isPlaying) this.#frame = requestAnimationFrame(() => this.showPosition());
  }
}

async function withSamples(side) {
  const silent = { ...side, samples: new Float32Array(), peak: 0 };
  if (!side.excerpt) return silent;
  try {
    const samples = await loadSamples(side.excerpt.audio);
    return { ...side, samples, peak: peakOf(samples) };
  } catch (error) {
    return { ...silent, problem: `The audio could not be loaded. ${error.message}` };
  }
}

function padded(side, length) {
  const samples = new Float32Array(length);
  samples.set(side.samples);
  return { ...side, samples };
}
