// A call with any agent.

import { Call, listDevices } from "../../antiphon.js";
import { fill, h, icon } from "../../dom.js";
import { WORDS } from "../../element/words.js";
import { poll, read, secretFor } from "../api.js";
import { Transcript, entriesOf } from "../transcript.js";
import { Notice, agentChoice, badge, choice, emptyState, heading, sync } from "../widgets.js";

const TRANSPORTS = { webrtc: "WebRTC", websocket: "WebSocket" };
// These tell that the gateway's record has something new: a tool call, or a turn's timing.
const NEWS = ["antiphon.turn.timing", "response.output_item.added", "response.done"];

export class Talk {
  #call = null;
  #lines = new Map();
  #records = new Map();
  #consultations = new Map();
  #notice = new Notice();
  #transcript = new Transcript();
  #agent;
  #onInCall;
  #microphones = choice("Microphone", [], (id) => this.#call?.useMicrophone(id));
  #speakers = choice("Speaker", [], (id) => this.#call?.useSpeaker(id));
  #panel = h("div", { class: "under-way" });
  #state = h("p", { class: "call-state", role: "status" });
  #level = h("span", { class: "level", "aria-hidden": "true" });
  #mute = h("button", { class: "round", "aria-label": "Mute", onclick: () => this.#toggleMute() });
  #button = h("button", { onclick: () => (this.#isInCall ? this.hangUp() : this.#start(true)) });
  #input = h("input", { "aria-label": "Message", placeholder: "Type a message", autocomplete: "off" });

  constructor(agents, onInCall) {
    this.#onInCall = onInCall;
    this.#agent = agentChoice(agents);
    const linked = new URLSearchParams(location.search).get("agent");
    if (agents.some(({ name }) => name === linked)) this.#agent.select.value = linked;
    const send = h("button", { class: "round", "aria-label": "Send" }, icon("send"));
    this.element = h("div", { class: "talk" }, [
      heading("Talk", "Call an agent as your callers would.", this.#agent, this.#microphones, this.#speakers),
      this.#notice.element,
      h("section", { class: "card", "aria-label": "Call" }, [
        h("div", { class: "controls" }, this.#level, this.#state, this.#mute, this.#button),
        [this.#transcript.element, this.#panel],
        h("form", { onsubmit: (event) => this.#submit(event) }, this.#input, send),
      ]),
    ]);
    navigator.mediaDevices?.addEventListener("devicechange", () => this.#offerDevices());
    this.#offerDevices();
    this.#drawControls();
    this.#drawTranscript();
  }

  // Off the page it has lost its scroll position, and from the top it would not follow the call.
  view() {
    const { element } = this.#transcript;
    queueMicrotask(() => (element.scrollTop = element.scrollHeight));
    return this.element;
  }

  hangUp() {
    this.#call?.hangUp();
  }

  get #isInCall() {
    return Boolean(this.#call) && this.#call.state !== "idle";
  }

  async #start(voice) {
    const [agent, microphoneId, speakerId] = [this.#agent, this.#microphones, this.#speakers].map(({ select }) => select.value);
    const call = (this.#call = new Call({ agent, secret: secretFor(agent), microphoneId, speakerId }));
    const on = (type, handle) => call.addEventListener(type, ({ detail }) => handle(detail));
    [this.#lines, this.#records, this.#consultations].forEach((known) => known.clear());
    this.#notice.show("");
    this.#drawTranscript();
    on("state", () => this.#drawControls());
    on("problem", ({ message }) => this.#notice.show(message));
    on("level", (levels) => this.#level.style.setProperty("--level", Math.max(levels.microphone, levels.speaker)));
    on("line", (line) => (this.#lines.set(line.id, line), this.#drawTranscript()));
    on("consultation", (consultation) => (this.#consultations.set(consultation.id, consultation), this.#drawControls()));
    on("realtime", ({ type }) => NEWS.includes(type) && this.#readRecord(call));
    const isConnected = await call.start({ voice });
    this.#offerDevices();
    // For a slow tool, of which no event tells.
    poll(new AbortController().signal, async () => (call.state === "thinking" && (await this.#readRecord(call)), call.state !== "idle"));
    return isConnected;
  }

  async #readRecord(call) {
    const record = call.id && (await read(`api/v1/calls/${call.id}`).catch(() => null));
    if (!record || call !== this.#call) return;
    this.#records.set(record.id, entriesOf(record));
    this.#drawTranscript();
  }

  async #submit(event) {
    event.preventDefault();
    const text = this.#input.value.trim();
    if (!text) return;
    const connecting = this.#isInCall || this.#start(false);
    this.#input.value = "";
    this.#call.sendText(text);
    if (!(await connecting)) this.#input.value ||= text;
  }

  async #toggleMute() {
    if (this.#call.hasMicrophone) this.#call.muted = !this.#call.muted;
    else if (await this.#call.useMicrophone(this.#microphones.select.value)) this.#notice.show("");
    this.#drawControls();
  }

  async #offerDevices() {
    const { microphones, speakers } = await listDevices();
    for (const [field, devices] of [[this.#microphones, microphones], [this.#speakers, speakers]]) {
      field.offer(devices.map(({ id, label }) => [id, label]));
      field.hidden = devices.length < 2;
    }
  }

  // The record gives the order, tool calls and timings. The call's own lines are fresher.
  #drawTranscript() {
    const entries = new Map([...this.#records.values()].flat().map((entry) => [entry.id, entry]));
    for (const { id, role, text, interrupted } of this.#lines.values()) {
      entries.set(id, { ...entries.get(id), id, role, text, interrupted });
    }
    const advice = "Start a call and speak, or type below. Tool calls and the timing of each turn show up here.";
    this.#transcript.show([...entries.values()], () => emptyState("microphone", "Say hello", advice));
  }

  #drawControls() {
    const call = this.#isInCall ? this.#call : null;
    const isHeard = Boolean(call?.hasMicrophone && !call.muted);
    const state = call?.state === "listening" && !isHeard ? (call.muted ? "muted" : "typing") : (call?.state ?? "idle");
    fill(this.#state, h("b", {}, WORDS[state]), call?.transport && badge(TRANSPORTS[call.transport]));
    this.#state.ariaLive = ["idle", "connecting", "reconnecting"].includes(state) ? "polite" : "off";
    this.#level.dataset.state = state;
    fill(this.#button, icon("phone"), call ? WORDS.end : WORDS.start).className = call ? "danger hang-up" : "primary";
    Object.assign(fill(this.#mute, icon(isHeard ? "microphone" : "muted")), { ariaPressed: !isHeard, hidden: !call?.transport });
    this.#agent.select.disabled = Boolean(call);
    sync(this.#panel, [...this.#consultations.values()].slice(-2), consultationLink);
    this.#onInCall(Boolean(call));
  }
}

function consultationLink({ id, status, phase, members, finished }) {
  const progress = members.length > 1 ? `, ${finished.length} of ${members.length} done` : "";
  const texts = { running: WORDS[phase ?? "queued"] + progress, completed: "The consultation has finished", unknown: "This call began a consultation" };
  const text = texts[status] ?? "The consultation has ended";
  return h("a", { href: `#/consultations/${id}` }, icon("panel"), h("span", {}, text), h("b", {}, "Open"));
}
