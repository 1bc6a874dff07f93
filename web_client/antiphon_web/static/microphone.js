// The microphone, and how loud it is.

const QUIETEST_DB = -60;
const PROBLEMS = {
  NotAllowedError: "The microphone was refused. Allow it in the address bar to speak",
  NotFoundError: "No microphone was found. Connect one to speak",
};

export async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("The microphone needs https or localhost. Until then, type below.");
  }
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
  } catch (error) {
    const problem = PROBLEMS[error.name] ?? "The microphone could not be opened. Try again";
    throw new Error(`${problem}, or type below.`);
  }
}

// Reports levels from 0 to 1 until the stream's track is stopped.
export function watchLevel(stream, onLevel) {
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  const samples = new Float32Array(analyser.fftSize);
  context.createMediaStreamSource(stream).connect(analyser);
  const timer = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    const decibels = 10 * Math.log10(samples.reduce((sum, s) => sum + s * s, 0) / samples.length);
    onLevel(stream.active ? Math.max(0, 1 - decibels / QUIETEST_DB) : 0);
    if (!stream.active) {
      clearInterval(timer);
      context.close();
    }
  }, 50);
}
