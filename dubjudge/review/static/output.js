// The page's one way to the loudspeakers, and its clock.

import { RATE_HZ } from "./clips.js";

// Edges are faded, because a click of the page's own would pass for a fault.
export const FADE_S = 0.006;

// On Linux, asking Firefox for the latency while sound plays can freeze the tab for good.
const CAN_ASK_LATENCY = !/Linux.*Firefox/.test(navigator.userAgent);

let context;

/** Made on first use, since a browser lets sound start only after a key or a click. */
export function audioContext() {
  // At another rate than the clips', Chromium interpolates them roughly, and that can be heard.
  context ??= new AudioContext({ sampleRate: RATE_HZ });
  context.resume();
  return context;
}

/** The time of what is leaving the loudspeakers now, which with wireless headphones is well behind. */
export const heardS = () => context.currentTime - (CAN_ASK_LATENCY ? (context.outputLatency ?? 0) : 0);

export function fade(volume, level) {
  volume.gain.setTargetAtTime(level, context.currentTime, FADE_S / 3);
}
