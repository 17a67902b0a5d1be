// Every side plays at once and one is audible, so a switch lands on the very same sample.

import { RATE_HZ } from "./clips.js";
import { audioContext, fade, FADE_S, heardS } from "./output.js";

export class Player {
  #voices = [];
  #buffers = [];
  #levels = [];
  #span = null; // while playing: { fromS, toS, restS, loopFromS, beganAtS }
  #restingS = 0;
  isLooping = false;
  durationS = 0;
  beforePlay = null; // awaited, so that the picture starts with the sound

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
    return Math.min(toS, fromS + Math.max(0, heardS() - beganAtS));
  }

  /** One level per side. */
  setLevels(levels) {
    this.#levels = levels;
    this.#voices.forEach(({ volume }, index) => fade(volume, levels[index]));
  }

  /** At `toS` it loops from `loopFromS`, or stops and puts the playhead at `restS`. */
  async play({ fromS, toS = this.durationS, restS = 0, loopFromS = 0 }) {
    if (!this.#buffers.length) return;
    this.#silence();
    const context = audioContext();
    const span = { fromS, toS, restS, loopFromS, beganAtS: Infinity };
    this.#span = span;
    this.onChange();
    await this.beforePlay?.();
    if (this.#span !== span) return;
    const beganAtS = (span.beganAtS = context.currentTime + 0.02);
    const endsAtS = beganAtS + Math.max(2 * FADE_S, toS - fromS);
    const edges = new GainNode(context, { gain: 0 });
    edges.gain.setValueAtTime(0, beganAtS).linearRampToValueAtTime(1, beganAtS + FADE_S);
    edges.gain.setValueAtTime(1, endsAtS - FADE_S).linearRampToValueAtTime(0, endsAtS);
    edges.connect(context.destination);
    this.#voices = this.#buffers.map((buffer, index) => {
      const source = new AudioBufferSourceNode(context, { buffer });
      const volume = new GainNode(context, { gain: this.#levels[index] });
      source.connect(volume).connect(edges);
      source.start(beganAtS, fromS);
      source.stop(endsAtS);
      return { source, volume };
    });
    this.#voices[0].source.onended = () => this.#span === span && this.#finish(span);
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
      fade(volume, 0);
      source.stop(audioContext().currentTime + 3 * FADE_S);
    }
    this.#voices = [];
    this.#span = null;
  }
}
