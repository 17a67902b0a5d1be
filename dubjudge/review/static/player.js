// Every side plays at once and one is audible, so a switch lands on the very same sample.

import { RATE_HZ } from "./clips.js";

// Edges are faded, because a click of the page's own would pass for a fault.
const FADE_S = 0.006;

export class Player {
  #context;
  #voices = [];
  #buffers = [];
  #levels = [];
  #span = null; // while playing: { fromS, toS, restS, loopFromS, beganAtS }
  #restingS = 0;
  isLooping = false;
  durationS = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** `sounds` are equally long. */
  load(sounds) {
    this.pause();
    this.#restingS = 0;
    this.durationS = (sounds[0]?.length ?? 0) / RATE_HZ;
    this.#buffers = sounds.map((samples) => {
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE_HZ });
      buffer.copyToChannel(samples, 0);
      return buffer;
    });
  }

  get isPlaying() {
    return this.#span !== null;
  }

  get positionS() {
    if (!this.#span) return this.#restingS;
    const { fromS, toS, beganAtS } = this.#span;
    const heardS = this.#context.currentTime - (this.#context.outputLatency ?? 0) - beganAtS;
    return Math.min(toS, fromS + Math.max(0, heardS));
  }

  /** One level per side. */
  setLevels(levels) {
    this.#levels = levels;
    this.#voices.forEach(({ volume }, index) => this.#fade(volume, levels[index]));
  }

  /** At `toS` it loops from `loopFromS`, or stops and puts the playhead at `restS`. */
  play({ fromS, toS = this.durationS, restS = 0, loopFromS = 0 }) {
    if (!this.#buffers.length) return;
    this.#silence();
    this.#context ??= new AudioContext();
    this.#context.resume();
    const beganAtS = this.#context.currentTime + 0.02;
    const span = { fromS, toS, restS, loopFromS, beganAtS };
    const endsAtS = beganAtS + Math.max(2 * FADE_S, toS - fromS);
    const edges = new GainNode(this.#context, { gain: 0 });
    edges.gain.setValueAtTime(0, beganAtS).linearRampToValueAtTime(1, beganAtS + FADE_S);
    edges.gain.setValueAtTime(1, endsAtS - FADE_S).linearRampToValueAtTime(0, endsAtS);
    edges.connect(this.#context.destination);
    this.#voices = this.#buffers.map((buffer, index) => {
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      const volume = new GainNode(this.#context, { gain: this.#levels[index] });
      source.connect(volume).connect(edges);
      source.start(beganAtS, fromS);
      source.stop(endsAtS);
      return { source, volume };
    });
    this.#voices[0].source.onended = () => this.#span === span && this.#finish(span);
    this.#span = span;
    this.onChange();
  }

  pause() {
    this.#restingS = this.positionS;
    this.#silence();
    this.onChange();
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else this.play({ fromS: this.#restingS < this.durationS ? this.#restingS : 0 });
  }

  seek(timeS) {
    this.#restingS = Math.max(0, Math.min(this.durationS, timeS));
    if (this.isPlaying) this.play({ fromS: this.#restingS });
    else this.onChange();
  }

  #finish(span) {
    if (this.isLooping) return this.play({ ...span, fromS: span.loopFromS });
    this.#silence();
    this.#restingS = span.restS;
    this.onChange();
  }

  #silence() {
    for (const { source, volume } of this.#voices) {
      this.#fade(volume, 0);
      source.stop(this.#context.currentTime + 3 * FADE_S);
    }
    this.#voices = [];
    this.#span = null;
  }

  #fade(volume, level) {
    volume.gain.setTargetAtTime(level, this.#context.currentTime, FADE_S / 3);
  }
}
