// Runs before a page's own scripts. It hears what the page plays, and can speak into its microphone.

window.probes = { violations: [], peers: [], loudness: 0, peak: 0, pitch: 0 };
addEventListener("securitypolicyviolation", (event) => probes.violations.push(`${event.violatedDirective} ${event.blockedURI}`));

let context;
const ownContext = () => (context ??= new AudioContext());

window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(...given) {
    super(...given);
    probes.peers.push(this);
  }
};

let analyser;
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  if (this.srcObject) {
    analyser = new AnalyserNode(ownContext(), { smoothingTimeConstant: 0 });
    (probes.source = context.createMediaStreamSource(this.srcObject)).connect(analyser);
  }
  return play.call(this);
};
setInterval(() => {
  if (!analyser) return;
  const [samples, spectrum] = [new Float32Array(analyser.fftSize), new Float32Array(analyser.frequencyBinCount)];
  analyser.getFloatTimeDomainData(samples);
  analyser.getFloatFrequencyData(spectrum);
  probes.loudness = Math.max(...samples);
  probes.peak = Math.max(probes.peak, probes.loudness);
  probes.pitch = (spectrum.indexOf(Math.max(...spectrum)) * context.sampleRate) / analyser.fftSize;
}, 30);

if (window.whistles && navigator.mediaDevices) {
  let microphone;
  navigator.mediaDevices.getUserMedia = async () => {
    microphone = ownContext().createMediaStreamDestination();
    const hum = new ConstantSourceNode(context, { offset: 0 }); // or no frames flow between sounds
    hum.connect(microphone);
    hum.start();
    return microphone.stream;
  };
  probes.say = ([data, sampleRate]) => {
    const samples = new Int16Array(Uint8Array.from(atob(data), (c) => c.charCodeAt(0)).buffer);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(microphone);
    source.start();
    return new Promise((resolve) => (source.onended = () => resolve()));
  };
}
