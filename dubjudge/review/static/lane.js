// One side's waveform, with its words, pitch, regions and spectrogram.

import Regions from "../vendor/regions.js";
import Timeline from "../vendor/timeline.js";
import WaveSurfer from "../vendor/wavesurfer.js";
import { fill, h, keyCap } from "./dom.js";

const TICKS_S = [0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60];
const MIN_TICK_PX = 64;
// A region wider than this share takes clicks on its label only, so that she can still seek.
const WIDE_SHARE = 0.5;
// What a click does, by region. The track decides whether it was one, or the start of a drag.
const CLICKS = new WeakMap();

export class Lane {
  #wave;
  #regions;
  #marks = h("div.marks");

  constructor(side, key, { onChoose, onPoint }) {
    this.side = side;
    const { title, detail, status, excerpt, problem } = side;
    const absence = (problem || !excerpt) && h("p.absence", problem ?? "No audio");
    const onpointerdown = (event) => onPoint(event, event.composedPath().map((each) => CLICKS.get(each)).find(Boolean));
    this.track = h("div.track", { onpointerdown }, absence);
    const name = h(
      "button.lane-name",
      { type: "button", onclick: onChoose, title: detail },
      h("span.lane-title", keyCap(key), h("b", title), status),
      detail && h("small", detail),
    );
    this.element = h("div.lane", name, this.track);
  }

  /** `scale` multiplies the samples. Only the lane that is given the `ruler` draws it. */
  draw({ durationS, scale, ruler, Spectrogram }) {
    const { excerpt, samples, problem } = this.side;
    if (!excerpt || problem) return;
    const picture = h("div.wave", this.#marks);
    fill(this.track, picture, this.#words(durationS));
    const style = getComputedStyle(picture);
    this.#regions = Regions.create();
    this.#wave = WaveSurfer.create({
      container: picture,
      peaks: [samples],
      duration: durationS,
      height: parseFloat(style.minHeight),
      barHeight: scale,
      waveColor: style.color,
      progressColor: style.color,
      cursorWidth: 0,
      interact: false,
      hideScrollbar: true,
      plugins: [
        this.#regions,
        ruler && timeline(ruler, durationS),
        Spectrogram?.create({
          height: 96,
          fftSamples: 1024,
          frequencyMax: 20_000,
          scale: "mel",
          gainDB: 24 + 20 * Math.log10(scale || 1),
          labels: false,
        }),
      ].filter(Boolean),
    });
    this.isDrawn = new Promise((resolve) => this.#wave.once("ready", resolve));
  }

  showPitch(drawing) {
    fill(this.#marks, drawing);
  }

  /** Each is `{ fromS, toS, label, tones, onClick }`. */
  async showRegions(regions) {
    const wave = this.#wave;
    await this.isDrawn;
    if (!wave || wave !== this.#wave) return;
    this.#regions.clearRegions();
    for (const { fromS, toS, label, tones, onClick } of regions) {
      const durationS = wave.getDuration();
      const span = { start: fromS, end: Math.max(toS, fromS + 0.001) };
      const region = this.#regions.addRegion({ ...span, content: label, drag: false, resize: false });
      const shape = [(toS - fromS) / this.side.excerpt.duration_s > WIDE_SHARE && "wide", fromS > 0.88 * durationS && "late"];
      const parts = [...tones, ...shape].filter(Boolean);
      region.element.part.add(...parts);
      region.content?.part.add(...parts);
      CLICKS.set(region.element, onClick);
    }
  }

  destroy() {
    this.#wave?.destroy();
    this.#wave = null;
  }

  #words(durationS) {
    const words = this.side.excerpt.words ?? [];
    const placed = words.map(({ text, start_s: startS, end_s: endS }, index) => {
      const word = h("span", { title: text, dir: "auto" }, text);
      // A word may use the pause after it.
      const roomS = Math.max(endS, words[index + 1]?.start_s ?? durationS) - startS;
      word.style.left = `${(100 * startS) / durationS}%`;
      word.style.width = `${(100 * roomS) / durationS}%`;
      return word;
    });
    return words.length > 0 ? h("div.words", placed) : null;
  }
}

function timeline(container, durationS) {
  const pxPerS = container.clientWidth / durationS;
  const tickS = TICKS_S.find((each) => each * pxPerS >= MIN_TICK_PX) ?? 300;
  return Timeline.create({
    container,
    height: 18,
    timeInterval: tickS,
    primaryLabelSpacing: 1,
    formatTimeCallback: (timeS) => `${Number(timeS.toFixed(2))} s`,
  });
}
