import { Call, mintSecret } from "./call.js";
import { openMicrophone, watchLevel } from "./microphone.js";
import { Transcript } from "./transcript.js";

const STATE_NAMES = {
  idle: "Not connected",
  connecting: "Connecting",
  listening: "Listening",
  thinking: "Thinking",
  speaking: "Speaking",
};
const STATE_AFTER = {
  "session.created": "listening",
  "input_audio_buffer.speech_started": "listening",
  "response.created": "thinking",
  "output_audio_buffer.started": "speaking",
  "response.output_audio_transcript.delta": "speaking",
  "response.output_item.done": "thinking",
  "response.done": "listening",
};

const element = (id) => document.getElementById(id);
const transcript = new Transcript(element("transcript"));
let call = null;
let microphone = null;

function show(state) {
  Object.assign(element("state"), { textContent: STATE_NAMES[state] }).dataset.state = state;
  element("call").textContent = state === "idle" ? "Start call" : "Hang up";
  element("call").classList.toggle("active", state !== "idle");
}

function notify(message) {
  Object.assign(element("notice"), { textContent: message, hidden: !message });
}

function setKey(key) {
  if (key) localStorage.setItem("antiphon.key", key);
  else localStorage.removeItem("antiphon.key");
  element("key-form").hidden = Boolean(key);
}

// One thread for each tab, so that the next call remembers this one.
function threadId() {
  sessionStorage["antiphon.thread"] ??= `page_${crypto.getRandomValues(new Uint32Array(4)).join("")}`;
  return sessionStorage["antiphon.thread"];
}

function follow(event) {
  transcript.follow(event);
  if (event.type in STATE_AFTER) show(STATE_AFTER[event.type]);
  if (event.type === "error" && event.error.code !== "response_cancel_not_active") {
    notify(event.error.message);
  }
}

async function start({ speaking }) {
  const key = localStorage.getItem("antiphon.key");
  if (!key) return notify("Enter the API key first, or open the link that the server printed.");
  const started = (call = new Call({ speaker: element("speaker"), onEvent: follow, onLost: end }));
  notify("");
  show("connecting");
  try {
    const agent = new URLSearchParams(location.search).get("agent") ?? undefined;
    const secret = await mintSecret(key, { agent, threadId: threadId() });
    const opened = speaking ? await openMicrophone().catch((error) => notify(error.message)) : null;
    if (call !== started) return opened?.getTracks().forEach((track) => track.stop());
    microphone = opened;
    if (microphone) watchLevel(microphone, (level) => (element("level").value = level));
    await call.connect(secret, microphone);
  } catch (error) {
    if (error.status === 401) setKey(null);
    if (call === started) end(error.message);
  }
}

function end(message = "") {
  call?.hangUp();
  microphone?.getTracks().forEach((track) => track.stop());
  call = microphone = null;
  show("idle");
  notify(message);
}

element("call").onclick = () => (call ? end() : start({ speaking: true }));

element("key-form").onsubmit = (event) => {
  event.preventDefault();
  setKey(element("key").value.trim());
  notify("");
};

element("text-form").onsubmit = async (event) => {
  event.preventDefault();
  const text = element("text").value.trim();
  if (text && !call) await start({ speaking: false });
  if (!text || !call) return;
  const item = { type: "message", role: "user", content: [{ type: "input_text", text }] };
  call.send({ type: "response.cancel" });
  call.send({ type: "conversation.item.create", item });
  call.send({ type: "response.create" });
  element("text").value = "";
};

addEventListener("pagehide", () => end());

function takeKeyFromLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("key");
  setKey(linked ?? localStorage.getItem("antiphon.key"));
  if (linked) history.replaceState(null, "", location.pathname + location.search);
}
addEventListener("hashchange", takeKeyFromLink);
takeKeyFromLink();
