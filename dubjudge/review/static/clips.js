// Fetch and decode clips as they are needed, and keep the latest.

import { request } from "./api.js";

export const RATE_HZ = 48_000;
const CLIPS_KEPT = 48;

const kept = new Map();
export const decoder = new OfflineAudioContext(1, 1, RATE_HZ);

export function loadSamples(address) {
  const samples = kept.get(address) ?? decode(address);
  kept.delete(address);
  kept.set(address, samples);
  if (kept.size > CLIPS_KEPT) kept.delete(kept.keys().next().value);
  return samples;
}

async function decode(address) {
  try {
    const flac = await (await request(address)).arrayBuffer();
    return (await decoder.decodeAudioData(flac)).getChannelData(0);
  } catch (error) {
    kept.delete(address);
    throw error;
  }
}
