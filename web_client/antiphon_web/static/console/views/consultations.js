// The questions that went to a panel or to research.

import { h } from "../../dom.js";
import { post } from "../api.js";
import { capital, moment } from "../format.js";
import { Notice, PagedList, badge, choice, emptyState, facts, heading } from "../widgets.js";

const KINDS = { symposium: "Panel", research: "Research" };
const TONES = { queued: "plain", running: "live", completed: "good", failed: "bad", cancelled: "plain" };

export const status = (consultation) => badge(consultation.recalled ? "Recalled" : capital(consultation.status), TONES[consultation.status]);
export const about = ({ agent, kind, createdAt }) => [moment(createdAt), agent, KINDS[kind]];

export function consultationsView({ agents, signal }) {
  const notice = new Notice();
  const ways = agents.flatMap(({ name, consults }) => consults.map((kind) => ({ agent: name, kind })));
  const advice = ways.length
    ? "Ask a hard question above, or say “think hard about this” during a call."
    : ["Give an agent a ", h("code", {}, "symposium"), " or ", h("code", {}, "documents"), ", and its hard questions show up here."];
  const list = new PagedList({
    signal,
    route: "api/v1/consultations",
    draw: (each) => [
      h("div", {}, h("a", { class: "row-link", href: `#/consultations/${each.id}` }, each.question), facts(...about(each))),
      status(each),
    ],
    empty: () => emptyState("panel", "No consultations yet", advice),
  });
  const top = heading("Consultations", "Hard questions, worked on while the call carries on.");
  return [top, ways.length > 0 && askForm(ways, notice), notice.element, list.element];
}

function askForm(ways, notice) {
  const question = h("input", { required: true, autocomplete: "off" });
  const way = choice("Ask", ways.map(({ agent, kind }, i) => [String(i), `${agent}: ${KINDS[kind].toLowerCase()}`]));
  const ask = async () => {
    const started = await post("api/v1/consultations", { ...ways[way.select.value], question: question.value });
    location.hash = `#/consultations/${(await started.json()).id}`;
  };
  return h("form", { class: "toolbar", onsubmit: (event) => (event.preventDefault(), notice.attempt(ask)) }, [
    h("label", { class: "field wide" }, h("span", {}, "Question"), question),
    way,
    h("button", { class: "primary" }, "Start"),
  ]);
}
