// A call's messages and tool calls, with a bar under each answer for where the time went.

import { h, icon, keepingEndInView } from "../dom.js";
import { delay } from "./format.js";
import { badge, sync } from "./widgets.js";

const STAGES = {
  detection: "End of speech",
  transcription: "Transcription",
  model: "Model",
  upstream: "Upstream",
  tools: "Tools",
  phrase: "First phrase",
  synthesis: "Voice",
  turn_wait: "Waiting for the caller",
};
// Bars share a scale, so that a slow turn looks slow. It grows with the slowest.
const SMALLEST_SCALE_MS = 2000;

// From a call as the API gives it. Lines have the client library's shape.
export function entriesOf({ transcript, turns }) {
  return transcript.flatMap(({ id, role, content, tags, toolCall, toolResult }) => {
    if (toolResult || role === "system") return [];
    if (!toolCall) {
      const turn = turns.find(({ itemId }) => itemId === id);
      return { id, role, text: content, interrupted: tags.includes("interrupted"), turn };
    }
    const answer = transcript.find((other) => other.toolResult?.callId === toolCall.id);
    return { id, tool: toolCall, output: answer?.content, failed: answer?.toolResult.isError };
  });
}

export class Transcript {
  element = h("div", { class: "transcript", role: "log", "aria-live": "off", "aria-label": "Transcript", tabindex: 0 });

  // `empty` draws what stands in for no entries.
  show(entries, empty) {
    const shown = entries.filter((entry) => entry.tool || entry.text.trim());
    this.element.style.setProperty("--scale", Math.max(SMALLEST_SCALE_MS, ...shown.map(({ turn }) => turn?.totalMs ?? 0)));
    const draw = (entry) => (entry.tool ? toolCall(entry) : entry.text ? line(entry) : empty());
    keepingEndInView(this.element, () => sync(this.element, shown.length ? shown : [{ id: "empty" }], draw));
  }
}

const line = ({ role, text, interrupted, turn }) =>
  h("div", { class: `line ${role}` }, [
    h("p", { class: "words" }, h("span", { class: "unseen" }, role === "user" ? "Caller: " : "Agent: "), text.trim()),
    interrupted && h("p", { class: "aside" }, "Interrupted"),
    turn && timingBar(turn),
  ]);

function toolCall({ tool, output, failed }) {
  const status = output === undefined ? badge("Running", "live") : failed && badge("Failed", "bad");
  return h("details", { class: "tool" }, [
    h("summary", {}, icon("code"), h("code", {}, tool.name), h("code", { class: "arguments" }, tool.arguments), status),
    h("dl", {}, h("dt", {}, "Arguments"), h("dd", {}, tool.arguments), h("dt", {}, "Result"), h("dd", {}, output ?? "…")),
  ]);
}

function timingBar({ totalMs, stagesMs }) {
  const stages = Object.entries(stagesMs).filter(([, ms]) => ms > 0);
  const parts = stages.map(([stage, ms]) => h("i", { class: `stage ${stage}`, "--share": ms, title: `${STAGES[stage]}: ${delay(ms)}` }));
  const rows = stages.map(([stage, ms]) => h("li", {}, h("i", { class: `stage ${stage}` }), STAGES[stage], h("b", {}, delay(ms))));
  const bar = h("span", { class: "bar", "--total": totalMs }, parts);
  return h("details", { class: "timing" }, h("summary", {}, bar, `Answered in ${delay(totalMs)}`), h("ul", {}, rows));
}
