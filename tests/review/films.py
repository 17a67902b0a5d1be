"""Videos whose frames show their own number, and sound whose pitch tells the same number."""

from fractions import Fraction

import av
import numpy as np

RATE_HZ = 48_000
FILM, PAL = Fraction(24000, 1001), Fraction(25)
BITS = 16
# Frame N sounds at LOWEST_HZ + STEP_HZ * (N % TONES).
LOWEST_HZ, STEP_HZ, TONES = 1500, 120, 50
PIXEL_FORMATS = {"prores_ks": "yuv422p10le", "dnxhd": "yuv422p"}


def numbered_frame(number, width=256, height=144):
    """A bar per bit, the lowest on the left, over a band of orange."""
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = (255 * bits)[:, None]
    pixels[3 * height // 4 :] = (230, 120, 20)
    return pixels


def pixels_of(jpeg):
    (frame,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(jpeg))
    return frame.to_ndarray(format="rgb24")


def number_in(jpeg):
    row = pixels_of(jpeg)[8, :, 1]
    return sum(int(row[int((bit + 0.5) * len(row) / BITS)] > 128) << bit for bit in range(BITS))


def numbered_sound(fps, duration_s, peak=0.2, late_s=0.0, rate_hz=RATE_HZ):
    frames = np.floor((np.arange(round(duration_s * rate_hz)) / rate_hz - late_s) * float(fps))
    phase = 2 * np.pi * np.cumsum(LOWEST_HZ + STEP_HZ * (frames % TONES)) / rate_hz
    return (peak * np.sin(phase)).astype(np.float32)


def write_film(path, fps, duration_s, codec="mpeg4", sound=None, timecode=None, size=(256, 144)):
    """`sound` names the codec of a sound track, if it is to have one."""
    with av.open(str(path), "w") as container:
        if timecode:
            container.metadata["timecode"] = timecode
        picture = container.add_stream(codec, rate=fps)
        picture.width, picture.height = size
        picture.pix_fmt = PIXEL_FORMATS.get(codec, "yuv420p")
        if codec in ("mpeg4", "mpeg2video"):  # long groups, with frames out of order
            picture.codec_context.gop_size, picture.codec_context.max_b_frames = 48, 2
        track = sound and container.add_stream(sound, rate=RATE_HZ, layout="mono")
        samples = numbered_sound(fps, duration_s)[None]
        for number in range(round(duration_s * fps)):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number, *size), format="rgb24")
            frame.pts = number
            container.mux(picture.encode(frame))
            start, end = (round(n * RATE_HZ / fps) for n in (number, number + 1))
            if track and start < samples.size:
                block = av.AudioFrame.from_ndarray(samples[:, start:end], "flt", "mono")
                block.sample_rate, block.pts = RATE_HZ, start
                container.mux(track.encode(block))
        for stream in filter(None, (picture, track)):
            container.mux(stream.encode())
    return path


# Run before anything plays. It taps what goes to the loudspeakers, and gives the page:
# `onScreen()`, the number in the picture; `atOutput()`, the number and level that are being heard;
# `watch(ms)`, which samples both on a timer of its own, and as each frame is drawn; and
# `watchDraws(count)`, which does only the latter, and so does not mind a busy machine.
PROBE = """() => {
const [BITS, LOWEST_HZ, STEP_HZ, TONES] = CONSTANTS;
const { connect } = AudioNode.prototype;
let tap;
AudioNode.prototype.connect = function (node, ...rest) {
  if (node instanceof AudioDestinationNode) {
    tap ??= new AnalyserNode(this.context, { fftSize: 32768 });
    connect.call(this, tap);
  }
  return connect.call(this, node, ...rest);
};
const copy = new OffscreenCanvas(2 * BITS, 1).getContext("2d", { willReadFrequently: true });
copy.imageSmoothingEnabled = false;
window.onScreen = () => {
  const canvas = document.querySelector(".screen canvas");
  copy.drawImage(canvas, 0, 8, canvas.width, 1, 0, 0, 2 * BITS, 1);
  const { data } = copy.getImageData(0, 0, 2 * BITS, 1);
  let number = 0;
  for (let bit = 0; bit < BITS; bit++) number += (data[8 * bit + 1] > 128) << bit;
  return number;
};
window.atOutput = () => {
  if (!tap) return null;
  // As in output.js, Firefox is not asked for its latency.
  const { sampleRate } = tap.context;
  const outputLatency = /Firefox/.test(navigator.userAgent) ? 0 : tap.context.outputLatency;
  const all = new Float32Array(tap.fftSize);
  tap.getFloatTimeDomainData(all);
  const end = all.length - Math.round(outputLatency * sampleRate);
  const heard = all.subarray(end - 256, end);
  // A pure tone obeys x[n-1] + x[n+1] = 2 cos(w) x[n]. A change of pitch or a fade does not.
  let [power, product, total] = [0, 0, 0];
  for (let n = 1; n < heard.length - 1; n++) {
    const around = heard[n - 1] + heard[n + 1];
    power += heard[n] ** 2;
    product += heard[n] * around;
    total += around ** 2;
  }
  const hz = (Math.acos(product / power / 2) * sampleRate) / (2 * Math.PI);
  const tone = (hz - LOWEST_HZ) / STEP_HZ;
  if (power < 1e-6 || (total - product ** 2 / power) / power > 1e-4) return null;
  return { tone: Math.round(tone), level_db: 10 * Math.log10(power / (heard.length - 2)) };
};
const sampleInto = (samples) => {
  const [heard, frame] = [atOutput(), onScreen()];
  if (!heard) return;
  const ahead = ((((frame - heard.tone) % TONES) + 1.5 * TONES) % TONES) - TONES / 2;
  samples.push({ frame, ahead, level_db: heard.level_db });
};
const onDraw = (action) => {
  const observer = new MutationObserver(action);
  observer.observe(document.querySelector(".timecode"), { childList: true });
  return observer;
};
window.watch = async (ms) => {
  const [anyTime, asDrawn, until] = [[], [], performance.now() + ms];
  const observer = onDraw(() => sampleInto(asDrawn));
  while (performance.now() < until) {
    await new Promise((resolve) => setTimeout(resolve, 23));
    sampleInto(anyTime);
  }
  observer.disconnect();
  return { "at any time": anyTime, "as drawn": asDrawn };
};
window.watchDraws = (count) => new Promise((resolve, reject) => {
  const samples = [];
  const observer = onDraw(() => {
    sampleInto(samples);
    if (samples.length < count) return;
    observer.disconnect();
    resolve(samples);
  });
  setTimeout(() => reject(new Error("Nothing is playing.")), 20000);
});
}""".replace("CONSTANTS", str([BITS, LOWEST_HZ, STEP_HZ, TONES]))
