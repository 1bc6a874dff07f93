// <antiphon-voice>. docs/web.md lists its attributes, events and CSS variables.

import { Call } from "../client/call.js";
import { fill, h, icon } from "../dom.js";
import { Captions } from "./captions.js";
import { Progress } from "./progress.js";
import { STYLE } from "./style.js";
import { WORDS } from "./words.js";

const PASSED_ON = ["state", "line", "consultation", "problem", "realtime"];
const HOLD_KEYS = [" ", "Enter"];

// Outside the shadow root, a page's shortcuts cannot tell that these keys are typed into a field.
const keepTyping = (event) => event.key?.length === 1 && !event.ctrlKey && !event.metaKey && event.stopPropagation();

class AntiphonVoice extends HTMLElement {
  static observedAttributes = ["label", "push-to-talk"];
  #call = null;
  #ownWords = {};
  #problem = null;
  #captions = new Captions();
  #progress = new Progress();
  #leave = () => this.#call?.hangUp();
  #parts = {
    orb: h("span", { class: "orb", part: "level", "aria-hidden": "true" }, [0.45, 0.8, 1, 0.7, 0.4].map((size) => h("i", { "--size": size }))),
    label: h("p", { class: "label" }),
    state: h("p", { class: "state", part: "state" }),
    mute: h("button", { class: "round", part: "mute", onclick: () => this.#toggleMute() }),
    call: h("button", { class: "call", part: "call", onclick: () => (this.#isInCall ? this.#call.hangUp() : this.#start(true)) }),
    hold: h("button", { class: "hold", part: "hold", ...this.#holding() }),
    recorded: h("p", { class: "recorded" }),
    problem: h("p", { class: "problem", part: "problem", role: "alert" }),
    announcer: h("p", { class: "unseen", role: "status" }),
    input: h("input", { part: "input", autocomplete: "off", enterkeyhint: "send", maxlength: 4000, onkeydown: keepTyping, onkeypress: keepTyping, onkeyup: keepTyping }),
    send: h("button", { class: "round", part: "send" }, icon("send")),
  };

  constructor() {
    super();
    // A page may have set these before this script came.
    this.options ??= {};
    this.#ownWords = this.words;
    delete this.words;
    const { orb, label, state, mute, call, hold, recorded, problem, announcer, input, send } = this.#parts;
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [STYLE];
    this.#parts.card = h("div", { class: "card", part: "card", role: "group" }, [
      h("div", { class: "top" }, orb, h("div", { class: "titles" }, label, state), mute, call),
      [recorded, problem, this.#captions.element, h("slot"), this.#progress.element, hold, announcer],
      h("form", { onsubmit: (event) => this.#submit(event) }, input, send),
    ]);
    root.append(this.#parts.card);
  }

  get call() {
    return this.#call;
  }

  get words() {
    return this.#ownWords;
  }

  set words(words) {
    this.#ownWords = words;
    this.#render();
  }

  connectedCallback() {
    addEventListener("pagehide", this.#leave);
    this.setAttribute("state", this.#call?.state ?? "idle");
    this.#render();
  }

  disconnectedCallback() {
    removeEventListener("pagehide", this.#leave);
    this.#leave();
  }

  attributeChangedCallback() {
    this.#render();
  }

  get #isInCall() {
    return Boolean(this.#call) && this.#call.state !== "idle";
  }

  get #words() {
    return { ...WORDS, label: this.getAttribute("label") ?? WORDS.label, ...this.words };
  }

  get #options() {
    const given = (name) => this.getAttribute(name)?.trim() || undefined;
    const options = { agent: given("agent"), gateway: given("gateway"), secretUrl: given("secret-url") };
    return { ...options, transport: given("transport"), pushToTalk: this.hasAttribute("push-to-talk"), ...this.options };
  }

  #start(voice) {
    const call = (this.#call = new Call(this.#options));
    const on = (type, handle) => call.addEventListener(type, ({ detail }) => handle(detail));
    this.#captions.clear();
    this.#showProblem(null);
    on("state", (state) => this.#followState(state));
    on("line", (line) => this.#followLine(line));
    on("level", ({ microphone, speaker }) => this.#parts.orb.style.setProperty("--level", Math.max(microphone, speaker)));
    on("consultation", (consultation) => this.#progress.show(consultation, this.#words));
    on("problem", (error) => this.#showProblem(error));
    on("realtime", ({ type }) => type === "antiphon.call.started" && this.#render());
    for (const type of PASSED_ON) {
      on(type, (detail) => this.dispatchEvent(new CustomEvent(`antiphon-${type}`, { detail, bubbles: true })));
    }
    return call.start({ voice });
  }

  async #submit(event) {
    event.preventDefault();
    const { input } = this.#parts;
    const text = input.value.trim();
    if (!text) return;
    const connecting = this.#isInCall || this.#start(false);
    input.value = "";
    this.#call.sendText(text);
    if (!(await connecting)) {
      this.#captions.clear();
      input.value ||= text;
    }
  }

  async #toggleMute() {
    if (this.#call.hasMicrophone) this.#call.muted = !this.#call.muted;
    else if (await this.#call.useMicrophone(this.options.microphoneId)) this.#showProblem(null);
    this.#render();
  }

  #holding() {
    const hold = (isHeld) => {
      this.#parts.hold.classList.toggle("held", isHeld);
      if (isHeld) this.#call.startTalking();
      else this.#call.stopTalking();
    };
    const byKey = (isHeld) => (event) => {
      if (!HOLD_KEYS.includes(event.key)) return;
      event.preventDefault();
      hold(isHeld);
    };
    return {
      onpointerdown: ({ target, pointerId }) => (target.setPointerCapture(pointerId), hold(true)),
      onlostpointercapture: () => hold(false),
      onblur: () => hold(false),
      onkeydown: byKey(true),
      onkeyup: byKey(false),
      // A screen reader clicks and cannot hold, so its click switches.
      onclick: ({ detail, target }) => detail || hold(!target.classList.contains("held")),
      oncontextmenu: (event) => event.preventDefault(),
    };
  }

  // A screen reader is told of the connection, but not of each turn, which can be heard.
  #followState(state) {
    const wasConnecting = ["connecting", "reconnecting"].includes(this.getAttribute("state"));
    this.setAttribute("state", state);
    this.#render();
    if (wasConnecting || ["idle", "connecting", "reconnecting"].includes(state)) {
      this.#parts.announcer.textContent = this.#parts.state.textContent;
    }
  }

  #followLine(line) {
    this.#captions.show(line, this.#words);
    // The visitor has tried again, which mends anything but the microphone.
    if (line.role === "user" && line.text && this.#problem && this.#problem.code !== "microphone") this.#showProblem(null);
    if (line.role === "assistant" && line.final && !this.#call.hasMicrophone) this.#parts.announcer.textContent = line.text;
  }

  #showProblem(error) {
    this.#problem = error;
    this.#parts.problem.textContent = error?.message ?? "";
    this.#render();
  }

  #render() {
    const { card, label, state, mute, call, hold, recorded, input, send } = this.#parts;
    const [words, current, { pushToTalk }] = [this.#words, this.#isInCall ? this.#call : null, this.#options];
    const isHeard = Boolean(current?.hasMicrophone && !current.muted);
    const listening = current?.muted ? "muted" : isHeard && !pushToTalk ? "listening" : "typing";
    card.ariaLabel = label.textContent = words.label;
    state.textContent = words[current?.state === "listening" ? listening : (current?.state ?? "idle")];
    fill(call, icon("phone"), current ? words.end : words.start).classList.toggle("active", Boolean(current));
    Object.assign(fill(mute, icon(isHeard ? "microphone" : "muted")), { ariaLabel: words.mute, ariaPressed: !isHeard });
    mute.hidden = !current || current.state === "connecting" || (pushToTalk && current.hasMicrophone);
    Object.assign(hold, { textContent: words.hold, hidden: !(pushToTalk && current?.hasMicrophone) });
    recorded.textContent = current?.recorded ? words.recorded : "";
    input.ariaLabel = input.placeholder = words.message;
    send.ariaLabel = words.send;
    this.#captions.element.ariaLabel = words.captions;
  }
}

if (!customElements.get("antiphon-voice")) customElements.define("antiphon-voice", AntiphonVoice);
