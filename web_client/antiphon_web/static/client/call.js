// One conversation with an agent. antiphon.d.ts describes what a page may use.

import { Connection } from "./connection.js";
import { Consultations } from "./consultations.js";
import { CallError, refusal } from "./errors.js";
import { randomId } from "./gateway.js";
import { Lines } from "./lines.js";
import { Sound } from "./sound.js";
import { describeTools, runTools } from "./tools.js";

const STATE_AFTER = {
  "session.created": "listening",
  "response.created": "thinking",
  "response.output_audio_transcript.delta": "speaking",
  "response.output_item.done": "thinking",
  "response.done": "listening",
};
// Errors for events with this id are races that we expect, such as a cancel with nothing to cancel.
const QUIETLY = "quietly";
// The last word is still on its way when the button is let go.
const TAIL_MS = 250;

export class Call extends EventTarget {
  state = "idle";
  id = null;
  recorded = false;
  #options;
  #sound = null;
  #connection = null;
  #lines = new Lines((line) => this.#emit("line", line));
  #consultations = new Consultations((consultation) => this.#emit("consultation", consultation));
  #unconfirmedTexts = new Map();
  #isMuted = false;
  #isSpoken = true;
  #isTalking = false;
  #tail;

  constructor(options = {}) {
    super();
    this.#options = options;
  }

  get transport() {
    return this.#connection?.transport ?? null;
  }

  get hasMicrophone() {
    return Boolean(this.#sound?.microphone);
  }

  get muted() {
    return this.#isMuted;
  }

  set muted(value) {
    this.#isMuted = Boolean(value);
    this.#routeMicrophone();
  }

  async start({ voice = true } = {}) {
    if (this.#sound) throw new Error("A Call starts once. Make another.");
    this.#sound = new Sound((levels) => this.#emit("level", levels));
    this.#connection = new Connection(this.#options, this.#sound, {
      onOpen: () => this.#greetConnection(),
      onEvent: (event) => this.#follow(event),
      onDrop: () => this.#followDrop(),
      onFailure: (error) => this.#end(error.code === "call_ended" ? null : error),
    });
    this.#setSpoken(voice);
    this.#setState("connecting");
    try {
      if (voice) await this.useMicrophone(this.#options.microphoneId);
      if (this.#options.speakerId) await this.useSpeaker(this.#options.speakerId);
      await this.#connection.open();
    } catch (error) {
      this.#end(error);
    }
    return this.state !== "idle";
  }

  hangUp() {
    this.#end();
  }

  send(event) {
    this.#connection?.send(event);
  }

  sendText(text) {
    const id = `item_${randomId()}`;
    this.#unconfirmedTexts.set(id, text);
    this.#lines.put(id, "user", { text, final: true });
    this.#sendQuietly("response.cancel");
    this.#deliverText(id);
  }

  startTalking() {
    if (!this.#options.pushToTalk) return;
    this.#tail = clearTimeout(this.#tail);
    if (this.#isTalking) return;
    this.#isTalking = true;
    this.#sendQuietly("response.cancel", "input_audio_buffer.clear");
    this.#routeMicrophone();
  }

  stopTalking() {
    if (!this.#isTalking || this.#tail) return;
    this.#tail = setTimeout(() => {
      [this.#isTalking, this.#tail] = [false, undefined];
      this.#routeMicrophone();
      this.#sendQuietly("input_audio_buffer.commit");
    }, TAIL_MS);
  }

  async useMicrophone(deviceId) {
    if (this.state === "idle") return false;
    try {
      await this.#sound.openMicrophone(deviceId);
    } catch (error) {
      this.#emit("problem", error);
      return false;
    }
    // When it is unplugged, the default one takes over.
    this.#sound.microphone?.getAudioTracks()[0].addEventListener("ended", () => {
      this.#sound.closeMicrophone();
      this.useMicrophone();
    });
    this.#setSpoken(true);
    this.#routeMicrophone();
    return this.hasMicrophone;
  }

  async useSpeaker(deviceId) {
    await this.#sound?.speaker.setSinkId?.(deviceId).catch(() => {
      this.#emit("problem", new CallError("speaker", "That speaker cannot be used. Choose another."));
    });
  }

  #greetConnection() {
    const { instructions, tools = [], pushToTalk } = this.#options;
    const session = { instructions, tools: tools.length ? describeTools(tools) : undefined };
    // Apart, so that an agent which refuses the page's tools does not refuse these too.
    if (pushToTalk) this.#update({ audio: { input: { turn_detection: null } } });
    if (!this.#isSpoken) this.#update({ output_modalities: ["text"] });
    if (instructions || tools.length) this.#update(session);
    this.#routeMicrophone();
    this.#unconfirmedTexts.forEach((_, id) => this.#deliverText(id));
  }

  #follow(event) {
    const { type } = event;
    if (type === "antiphon.call.started") [this.id, this.recorded] = [event.call_id, event.recorded];
    if (type in STATE_AFTER) this.#setState(STATE_AFTER[type]);
    this.#lines.follow(event);
    this.#consultations.follow(event);
    this.#emit("realtime", event);
    if (type === "antiphon.call.ended") this.#end();
    else if (type === "error") this.#takeError(event.error);
    else if (type === "response.done") this.#answerTools(event.response);
    else if (type === "input_audio_buffer.committed" && this.#options.pushToTalk) this.#askForReply();
    else if (type === "conversation.item.done" && this.#unconfirmedTexts.delete(event.item.id)) this.#askForReply();
  }

  #takeError(error) {
    const wasDelivered = this.#unconfirmedTexts.delete(error.event_id) && error.param === "item.id";
    if (error.code === "session_expired") this.#end(refusal(error));
    else if (error.code === "server_restarting") return; // the wire closes next, and we come back
    else if (error.event_id !== QUIETLY && !wasDelivered) this.#emit("problem", refusal(error));
  }

  async #answerTools(response) {
    const askedOn = this.id;
    const items = await runTools(this.#options.tools ?? [], response);
    if (!items.length || askedOn !== this.id) return;
    items.forEach((item) => this.send({ type: "conversation.item.create", item }));
    if (response.status === "completed") this.#sendQuietly("response.create");
  }

  #deliverText(id) {
    const content = [{ type: "input_text", text: this.#unconfirmedTexts.get(id) }];
    this.send({ type: "conversation.item.create", event_id: id, item: { id, type: "message", role: "user", content } });
  }

  #askForReply() {
    if (!this.#unconfirmedTexts.size) this.#sendQuietly("response.cancel", "response.create");
  }

  #sendQuietly(...types) {
    types.forEach((type) => this.send({ type, event_id: QUIETLY }));
  }

  #update(session) {
    this.send({ type: "session.update", session: { type: "realtime", ...session } });
  }

  #setSpoken(isSpoken) {
    if (isSpoken && !this.#isSpoken) this.#update({ output_modalities: ["audio"] });
    this.#isSpoken = isSpoken;
    this.#sound.speaker.muted = !isSpoken;
  }

  // Muted, it sends silence, which ends a turn as a pause does.
  #routeMicrophone() {
    const stream = this.#sound?.microphone;
    stream?.getAudioTracks().forEach((track) => (track.enabled = !this.#isMuted));
    this.#connection?.setMicrophone(this.#options.pushToTalk && !this.#isTalking ? null : stream);
  }

  // A gateway that was killed may not have stored the last turn. One that has it refuses its id.
  #followDrop() {
    this.#interrupt("reconnecting");
    const turn = this.#lines.unanswered;
    if (turn) this.#unconfirmedTexts.set(turn.id, turn.text);
  }

  #interrupt(state) {
    this.#lines.finish();
    this.#consultations.loseTrack();
    this.#setState(state);
  }

  #end(error) {
    if (this.state === "idle") return;
    this.#connection.close();
    this.#sound.close();
    this.#emit("level", { microphone: 0, speaker: 0 });
    this.#interrupt("idle");
    if (error) this.#emit("problem", error instanceof CallError ? error : new CallError("no_secret", error.message));
  }

  #setState(state) {
    if (state !== this.state) this.#emit("state", (this.state = state));
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
