// A wire with audio on media tracks, and events on a data channel.

const GATHERING_MS = 500;

export class WebRtcWire {
  static transport = "webrtc";
  // After this long, UDP counts as blocked.
  static connectMs = 4000;
  #peer;
  #channel;
  #sender;

  async open({ gateway, secret, sound, rtcConfiguration, onEvent, onClose }) {
    const iceServers = await gateway.iceServers(secret);
    const peer = (this.#peer = new RTCPeerConnection({ iceServers, ...rtcConfiguration }));
    this.#sender = peer.addTransceiver("audio").sender;
    this.#channel = peer.createDataChannel("oai-events");
    this.#channel.onmessage = ({ data }) => onEvent(JSON.parse(data));
    this.#channel.onclose = onClose;
    peer.ontrack = ({ track }) => sound.play(new MediaStream([track]));
    peer.onconnectionstatechange = () => peer.connectionState === "failed" && onClose();
    await peer.setLocalDescription();
    if (peer.getConfiguration().iceServers.length) await gathered(peer);
    await peer.setRemoteDescription({ type: "answer", sdp: await gateway.answer(secret, peer.localDescription.sdp) });
  }

  send(event) {
    if (this.#channel.readyState === "open") this.#channel.send(JSON.stringify(event));
  }

  setMicrophone(stream) {
    this.#sender.replaceTrack(stream?.getAudioTracks()[0] ?? null).catch(() => {}); // it has closed
  }

  close() {
    this.#peer?.close();
  }
}

// Candidates help a gateway that is behind NAT. One that comes too late still finds a public one.
function gathered(peer) {
  return new Promise((resolve) => {
    peer.onicecandidate = ({ candidate }) => candidate || resolve();
    setTimeout(resolve, GATHERING_MS);
  });
}
