// Between the browser's rate and the protocol's: 16-bit samples at 24 kHz, in both directions.

const RATE = 24_000;
const CHUNK_SAMPLES = 960;
const FULL_SCALE = 32_767;
const STEP = RATE / sampleRate;

class Pcm extends AudioWorkletProcessor {
  #isRunning = true;
  #captured = [];
  #capture = { last: 0, phase: 0 };
  #unplayed = [];
  #playback = { from: 0, to: 0, phase: 0, index: 0 };

  constructor() {
    super();
    this.port.onmessage = ({ data }) => {
      if (data === "stop") this.#isRunning = false;
      else if (data === "clear") [this.#unplayed, this.#playback.index] = [[], 0];
      else if (data.length) this.#unplayed.push(data);
    };
  }

  process([[input]], [[output]]) {
    input?.forEach((sample) => this.#take(sample));
    for (let i = 0; i < output.length; i++) output[i] = this.#give();
    return this.#isRunning;
  }

  #take(sample) {
    const capture = this.#capture;
    for (capture.phase += STEP; capture.phase >= 1; capture.phase--) {
      const between = sample + ((capture.last - sample) * (capture.phase - 1)) / STEP;
      this.#captured.push(Math.max(-1, Math.min(1, between)) * FULL_SCALE);
    }
    capture.last = sample;
    if (this.#captured.length >= CHUNK_SAMPLES) this.port.postMessage(Int16Array.from(this.#captured.splice(0)));
  }

  #give() {
    const playback = this.#playback;
    for (playback.phase += STEP; playback.phase >= 1; playback.phase--) {
      playback.from = playback.to;
      playback.to = (this.#unplayed[0]?.[playback.index++] ?? 0) / FULL_SCALE;
      if (playback.index === this.#unplayed[0]?.length) {
        this.#unplayed.shift();
        playback.index = 0;
      }
    }
    return playback.from + (playback.to - playback.from) * playback.phase;
  }
}

registerProcessor("antiphon-pcm", Pcm);
