// The microphone and the speaker, and how loud each is.

import { CallError } from "./errors.js";

const QUIETEST_DB = -60;
const LEVEL_MS = 50;
const PROCESSING = { echoCancellation: true, noiseSuppression: true, autoGainControl: true };
const PROBLEMS = {
  NotAllowedError: "The microphone was refused. Allow it in the address bar to speak",
  NotFoundError: "No microphone was found. Connect one to speak",
  OverconstrainedError: "That microphone is not connected. Choose another",
  TypeError: "The microphone needs a page on HTTPS. Open one to speak",
};

export async function listDevices() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  const ofKind = (kind) =>
    devices.filter((each) => each.kind === kind && each.deviceId).map(({ deviceId, label }) => ({ id: deviceId, label }));
  return { microphones: ofKind("audioinput"), speakers: ofKind("audiooutput") };
}

export class Sound {
  context = new AudioContext();
  speaker = new Audio();
  microphone = null;
  #meters = { microphone: new Meter(this.context), speaker: new Meter(this.context) };
  #timer;

  constructor(onLevels) {
    const { microphone, speaker } = this.#meters;
    this.#timer = setInterval(() => onLevels({ microphone: microphone.level, speaker: speaker.level }), LEVEL_MS);
  }

  // An earlier one stays open unless this one works.
  async openMicrophone(deviceId) {
    let stream;
    try {
      const chosen = deviceId ? { deviceId: { exact: deviceId } } : {};
      stream = await navigator.mediaDevices.getUserMedia({ audio: { ...PROCESSING, ...chosen } });
    } catch (error) {
      const problem = PROBLEMS[error.name] ?? "The microphone could not be opened. Try again";
      throw new CallError("microphone", `${problem}, or type instead.`);
    }
    this.closeMicrophone();
    this.microphone = stream;
    if (this.#timer) this.#meters.microphone.follow(stream);
    else this.closeMicrophone(); // the call ended while the browser was asking
  }

  closeMicrophone() {
    this.microphone?.getTracks().forEach((track) => track.stop());
    this.microphone = null;
  }

  play(stream) {
    this.speaker.srcObject = stream;
    this.speaker.play().catch(() => {}); // a newer stream took its place
    this.#meters.speaker.follow(stream);
  }

  close() {
    this.#timer = clearInterval(this.#timer);
    this.closeMicrophone();
    this.speaker.srcObject = null;
    this.context.close();
  }
}

class Meter {
  #analyser;
  #source;

  constructor(context) {
    this.#analyser = context.createAnalyser();
  }

  follow(stream) {
    this.#source?.disconnect();
    this.#source = this.#analyser.context.createMediaStreamSource(stream);
    this.#source.connect(this.#analyser);
  }

  get level() {
    const samples = new Float32Array(this.#analyser.fftSize);
    this.#analyser.getFloatTimeDomainData(samples);
    const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
    return Math.min(1, Math.max(0, 1 - (10 * Math.log10(power)) / QUIETEST_DB));
  }
}
