// The whole episode as a strip, with a row of findings for each dub.

import { h } from "./dom.js";
import { clock, spaced } from "./words.js";

const TONES = ["waived", "minor", "major", "critical"]; // the gravest is drawn on top
const COLOURS = { waived: "--edge", minor: "--soft", major: "--review", critical: "--fail" };
const MARK_PX = 3;
const REACH_PX = 4;
const MIN_DRAG_PX = 4;
const LINES_PX = 4;

export class Timeline {
  #canvas = h("canvas");
  #playhead = h("div.needle");
  #durationS;
  #dubs;
  #lines = [];
  #marks = [];
  element = h("div.strip", this.#canvas, this.#playhead);

  /** `on` has `seek(timeS)` and `pick(mark)`. */
  constructor(durationS, dubs, on) {
    this.#durationS = durationS;
    this.#dubs = dubs;
    this.element.onpointerdown = (down) => this.#point(down, on);
    this.element.addEventListener("pointermove", (event) => {
      const mark = this.#markAt(event);
      this.element.title = mark ? `${mark.name}: ${spaced(mark.kind)}` : clock(this.#timeAt(event));
      this.element.classList.toggle("on-mark", Boolean(mark));
    });
    new ResizeObserver(() => this.#draw()).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
  }

  /** A mark is a finding with its row's `key` and `name`, and its `timeS` in the source. */
  show(lines, marks) {
    this.#lines = lines;
    this.#marks = marks.toSorted((one, other) => TONES.indexOf(toneOf(one)) - TONES.indexOf(toneOf(other)));
    this.#draw();
  }

  showPosition(timeS) {
    this.#playhead.style.translate = `${(100 * timeS) / this.#durationS}%`;
  }

  #timeAt({ clientX }) {
    const { left, width } = this.element.getBoundingClientRect();
    return Math.max(0, Math.min(1, (clientX - left) / width)) * this.#durationS;
  }

  #markAt(event) {
    const { top, width, height } = this.element.getBoundingClientRect();
    const dub = Math.floor(((event.clientY - top) / (height - LINES_PX)) * this.#dubs);
    const timeS = this.#timeAt(event);
    const gapPx = (mark) => (Math.abs(mark.timeS - timeS) * width) / this.#durationS;
    return this.#marks.findLast((mark) => mark.dub === dub && gapPx(mark) <= REACH_PX);
  }

  /** A click on a mark opens its finding. Any other click, and a drag, moves the playhead. */
  #point(down, on) {
    if (down.button !== 0) return;
    let mark = this.#markAt(down);
    if (!mark) on.seek(this.#timeAt(down));
    const { element } = this;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (move) => {
      if (Math.abs(move.clientX - down.clientX) < MIN_DRAG_PX) return;
      mark = null;
      on.seek(this.#timeAt(move));
    };
    element.onpointerup = () => mark && on.pick(mark);
    element.onlostpointercapture = () => (element.onpointermove = element.onpointerup = null);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.#canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    // A canvas cannot read a variable, so the browser works each colour out on the element.
    const colours = Object.fromEntries(TONES.map((tone) => {
      this.#canvas.style.color = `var(${COLOURS[tone]})`;
      return [tone, getComputedStyle(this.#canvas).color];
    }));
    const xOf = (timeS) => (width * timeS) / this.#durationS;
    pen.fillStyle = colours.waived;
    for (const { start_s: startS, end_s: endS } of this.#lines) {
      pen.fillRect(xOf(startS), height - LINES_PX + 1, Math.max(1, xOf(endS - startS)), LINES_PX - 1);
    }
    const rowPx = (height - LINES_PX) / this.#dubs;
    for (const mark of this.#marks) {
      // Shorter too, so that severity does not rest on colour.
      const tallPx = (rowPx - 1) * ({ critical: 1, major: 0.75 }[toneOf(mark)] ?? 0.4);
      const left = Math.max(0, Math.min(width - MARK_PX, Math.round(xOf(mark.timeS) - MARK_PX / 2)));
      pen.fillStyle = colours[toneOf(mark)];
      pen.fillRect(left, (mark.dub + 1) * rowPx - tallPx, MARK_PX, tallPx);
    }
  }
}

const toneOf = (finding) => (finding.ruling === "waive" ? "waived" : finding.severity);
