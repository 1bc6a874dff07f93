// A WebRTC call to the gateway that served this file.

const API = new URL("../v1/realtime/", import.meta.url);
const CONNECT_MS = 15000;
const RECOVER_MS = 4000;

export class RefusedError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function post(route, credential, contentType, body) {
  const headers = { Authorization: `Bearer ${credential}`, "Content-Type": contentType };
  const response = await fetch(new URL(route, API), { method: "POST", headers, body }).catch(() => {
    throw new Error("The server cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  throw new RefusedError(refusal?.error?.message ?? response.statusText, response.status);
}

export async function mintSecret(apiKey, { agent, threadId }) {
  const session = { type: "realtime", model: agent };
  const body = JSON.stringify({ session, antiphon: { thread_id: threadId } });
  const response = await post("client_secrets", apiKey, "application/json", body);
  return (await response.json()).value;
}

export class Call {
  #peer = new RTCPeerConnection();
  #channel = this.#peer.createDataChannel("oai-events");
  #unsent = [];
  #giveUp;
  #onLost;

  constructor({ speaker, onEvent, onLost }) {
    this.#onLost = onLost;
    this.#peer.ontrack = ({ track }) => (speaker.srcObject = new MediaStream([track]));
    this.#peer.onconnectionstatechange = () => this.#followConnection();
    this.#channel.onmessage = ({ data }) => onEvent(JSON.parse(data));
    this.#channel.onopen = () => this.#unsent.splice(0).forEach((event) => this.send(event));
    this.#channel.onclose = () => this.#lose("The connection was lost.");
  }

  // Without a microphone, the caller can still type and listen.
  async connect(secret, microphone) {
    if (microphone) this.#peer.addTrack(microphone.getAudioTracks()[0], microphone);
    else this.#peer.addTransceiver("audio", { direction: "recvonly" });
    await this.#peer.setLocalDescription();
    const answer = await post("calls", secret, "application/sdp", this.#peer.localDescription.sdp);
    await this.#peer.setRemoteDescription({ type: "answer", sdp: await answer.text() });
  }

  send(event) {
    if (this.#channel.readyState === "open") this.#channel.send(JSON.stringify(event));
    else this.#unsent.push(event);
  }

  hangUp() {
    clearTimeout(this.#giveUp);
    this.#onLost = () => {};
    this.#peer.close();
  }

  #followConnection() {
    const lose = (message, ms) => (this.#giveUp = setTimeout(() => this.#lose(message), ms));
    const state = this.#peer.connectionState;
    const blocked = "The audio could not connect. A firewall may be blocking UDP.";
    const message = this.#channel.readyState === "connecting" ? blocked : "The connection was lost.";
    clearTimeout(this.#giveUp);
    if (state === "connecting") lose(message, CONNECT_MS);
    if (state === "disconnected") lose(message, RECOVER_MS);
    if (state === "failed") lose(message, 0);
  }

  #lose(message) {
    const onLost = this.#onLost;
    this.hangUp();
    onLost(message);
  }
}
