// The gain for each side. A stored clip is its original times `excerpt.gain`.

const SPEECH_LEVEL_DBFS = -23;
// More than this would only turn a missing line's hiss into a roar.
const MAX_BOOST_DB = 30;

/** Matched sides share a speech level. If one would then clip, all come down together. */
export function gainsFor(sides, isMatched) {
  const gains = sides.map(({ excerpt }) => {
    if (!excerpt) return 0;
    const levelDbfs = isMatched ? excerpt.speech_level_dbfs : null;
    const boostDb = levelDbfs === null ? 0 : Math.min(SPEECH_LEVEL_DBFS - levelDbfs, MAX_BOOST_DB);
    return 10 ** (boostDb / 20) / excerpt.gain;
  });
  const peak = Math.max(...sides.map((side, index) => side.peak * gains[index]));
  const lowering = Math.max(1, peak);
  return { gains: gains.map((gain) => gain / lowering), peak: peak / lowering };
}

/** A plain loop, since it runs between two frames of the picture. */
export function peakOf(samples) {
  let peak = 0;
  for (let index = 0; index < samples.length; index++) peak = Math.max(peak, Math.abs(samples[index]));
  return peak;
}
