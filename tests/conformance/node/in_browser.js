globalThis.runInBrowser = (given) => {
  const sdk = OpenAIAgentsRealtime;
  const context = new AudioContext();
  const microphone = context.createMediaStreamDestination();
  const silence = new ConstantSourceNode(context, { offset: 0 }); // keeps packets flowing
  silence.connect(microphone);
  silence.start();
  const transport = new sdk.OpenAIRealtimeWebRTC({ mediaStream: microphone.stream });

  return runScenario(sdk, transport, given, (_session, word) => {
    const bytes = Uint8Array.from(atob(given.sounds[word]), (letter) => letter.charCodeAt(0));
    const samples = Float32Array.from(new Int16Array(bytes.buffer), (sample) => sample / 32768);
    const buffer = context.createBuffer(1, samples.length, 24_000);
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(microphone);
    source.start();
  });
};
