// A wire with everything in JSON messages. A worklet turns the audio into PCM and back.

const WORKLET = new URL("pcm-worklet.js", import.meta.url);
// Below half of the protocol's 24 kHz, so that changing the rate adds no false tones.
const CUTOFF_HZ = 10_000;
const LARGEST_BACKLOG_BYTES = 256 * 1024;

export class WebSocketWire {
  static transport = "websocket";
  static connectMs = 10_000;
  #socket;
  #worklet;
  #input;
  #source;

  async open({ gateway, secret, sound, onEvent, onClose }) {
    // A page without HTTPS has neither worklets nor a microphone, but can still type.
    if (sound.context.audioWorklet) await this.#startWorklet(sound);
    const url = gateway.callUrl("v1/realtime");
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url, ["realtime", `openai-insecure-api-key.${secret}`]);
    this.#socket.onclose = onClose;
    this.#socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      this.#play(event);
      onEvent(event);
    };
  }

  send(event) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(event));
  }

  setMicrophone(stream) {
    this.#source?.disconnect();
    this.#source = stream && this.#input.context.createMediaStreamSource(stream);
    this.#source?.connect(this.#input);
  }

  close() {
    this.setMicrophone(null);
    this.#worklet?.port.postMessage("stop");
    this.#socket?.close();
  }

  async #startWorklet(sound) {
    const { context } = sound;
    const lowPass = () => new BiquadFilterNode(context, { frequency: Math.min(CUTOFF_HZ, context.sampleRate / 2), Q: -3 });
    await context.audioWorklet.addModule(WORKLET);
    const mono = { channelCount: 1, channelCountMode: "explicit", outputChannelCount: [1] };
    this.#worklet = new AudioWorkletNode(context, "antiphon-pcm", mono);
    this.#worklet.port.onmessage = ({ data }) => this.#append(data);
    const output = context.createMediaStreamDestination();
    (this.#input = lowPass()).connect(this.#worklet).connect(lowPass()).connect(output);
    sound.play(output.stream);
  }

  #append(samples) {
    if (!this.#source || this.#socket.bufferedAmount > LARGEST_BACKLOG_BYTES) return;
    this.send({ type: "input_audio_buffer.append", audio: btoa(String.fromCharCode(...new Uint8Array(samples.buffer))) });
  }

  #play({ type, delta, response }) {
    if (type === "response.output_audio.delta") {
      this.#worklet?.port.postMessage(new Int16Array(Uint8Array.from(atob(delta), (c) => c.charCodeAt(0)).buffer));
    } else if (type === "response.done" && response.status === "cancelled") {
      this.#worklet?.port.postMessage("clear");
    }
  }
}
