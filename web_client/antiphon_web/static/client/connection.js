// A connection that finds a wire which works, notices when it has died, and comes back.

import { CallError, refusal, unreachable } from "./errors.js";
import { Gateway } from "./gateway.js";
import { WebRtcWire } from "./webrtc.js";
import { WebSocketWire } from "./websocket.js";

const PING_MS = 2000;
const MOST_UNANSWERED_PINGS = 3;
const RECONNECT_MS = 60_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;

export class Connection {
  #gateway;
  #kinds;
  #options;
  #sound;
  #listener;
  #wire = null;
  #isOpen = false;
  #isClosed = false;
  #pinging;
  #unansweredPings = 0;

  // `listener` has onOpen, onEvent, onDrop and onFailure.
  constructor(options, sound, listener) {
    const usable = [...(window.RTCPeerConnection ? [WebRtcWire] : []), WebSocketWire];
    const chosen = usable.filter((kind) => kind.transport === options.transport);
    this.#kinds = chosen.length ? chosen : usable;
    this.#gateway = new Gateway(options);
    [this.#options, this.#sound, this.#listener] = [options, sound, listener];
  }

  get transport() {
    return this.#isOpen ? this.#wire.constructor.transport : null;
  }

  async open() {
    for (const Kind of this.#kinds) {
      try {
        await this.#gateway.withSecret((secret) => this.#try(new Kind(), secret));
        this.#kinds = this.#kinds.slice(this.#kinds.indexOf(Kind)); // UDP will still be blocked
        return;
      } catch (error) {
        if (this.#isClosed) return;
        const isTheWires = !(error instanceof CallError) || ["wire_failed", "no_free_port"].includes(error.code);
        if (!isTheWires) throw error;
        if (Kind === this.#kinds.at(-1)) throw unreachable();
      }
    }
  }

  send(event) {
    if (this.#isOpen) this.#wire.send(event);
  }

  setMicrophone(stream) {
    if (this.#isOpen) this.#wire.setMicrophone(stream);
  }

  close() {
    this.#isClosed = true;
    this.#dropWire();
  }

  #try(wire, secret) {
    return new Promise((resolve, reject) => {
      const ifCurrent = (handle) => (given) => wire === this.#wire && handle(given);
      const fail = ifCurrent((error) => {
        if (this.#isOpen) return;
        this.#dropWire();
        reject(error ?? new CallError("wire_failed", "The audio could not connect."));
      });
      const onClose = ifCurrent(() => (this.#isOpen ? this.#reconnect() : fail()));
      const onEvent = ifCurrent((event) => {
        this.#unansweredPings = 0;
        if (this.#isOpen) return event.type === "antiphon.pong" || this.#listener.onEvent(event);
        if (event.type === "error") return fail(refusal(event.error));
        this.#begin();
        this.#listener.onEvent(event);
        resolve();
      });
      const opened = (error) => {
        if (wire !== this.#wire) {
          wire.close(); // we hung up meanwhile
          reject(error);
        } else if (error) fail(error);
        else setTimeout(() => (fail(), resolve()), wire.constructor.connectMs);
      };
      if (this.#isClosed) return resolve();
      this.#wire = wire;
      const { rtcConfiguration } = this.#options;
      const given = { gateway: this.#gateway, secret, sound: this.#sound, rtcConfiguration, onEvent, onClose };
      wire.open(given).then(() => opened(), opened);
    });
  }

  #begin() {
    this.#isOpen = true;
    // A dead network closes nothing, so silence is the only sign of it.
    this.#pinging = setInterval(() => {
      if (this.#unansweredPings++ < MOST_UNANSWERED_PINGS) this.send({ type: "antiphon.ping" });
      else this.#reconnect();
    }, PING_MS);
    this.#listener.onOpen();
  }

  #dropWire() {
    const wire = this.#wire;
    [this.#wire, this.#isOpen] = [null, false];
    clearInterval(this.#pinging);
    wire?.close();
  }

  async #reconnect() {
    this.#dropWire();
    this.#listener.onDrop();
    const deadline = Date.now() + RECONNECT_MS;
    for (let pause = FIRST_PAUSE_MS; Date.now() < deadline; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      // At random, so that a gateway's callers do not all come back at once.
      await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random())));
      if (this.#isClosed) return;
      try {
        return await this.open();
      } catch (error) {
        if (!error.isPassing) return this.#listener.onFailure(error);
      }
    }
    this.#listener.onFailure(new CallError("connection_lost", "The connection was lost."));
  }
}
