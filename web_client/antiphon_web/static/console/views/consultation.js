// One consultation as a picture: a row for each member, and a column for each phase.

import { fill, h } from "../../dom.js";
import { poll, post, read } from "../api.js";
import { capital, count, delay } from "../format.js";
import { Notice, back, badge, emptyState, facts, heading, sync } from "../widgets.js";
import { about, status } from "./consultations.js";

const isOpen = ({ status }) => ["queued", "running"].includes(status);
const phaseName = ({ name, round }) => capital(round > 1 ? `${name} ${round}` : name);

export function consultationView({ id, signal }) {
  const [notice, top, outcome, picture] = [new Notice(), h("div", {}, heading("Consultation")), h("div"), h("div")];
  const reader = h("dialog", { class: "card reader", "aria-labelledby": "reader-title", closedby: "any" });
  const drawTop = (consultation) => {
    const cancel = isOpen(consultation) && notice.button("Cancel", () => post(`api/v1/consultations/${id}/cancel`));
    const element = heading(consultation.question, null, status(consultation), cancel);
    element.firstChild.append(facts(...about(consultation)));
    return element;
  };
  const table = new PhaseTable((phase, part) => openReader(reader, phase, part));
  poll(signal, async () => {
    const consultation = await notice.attempt(() => read(`api/v1/consultations/${id}`, { signal }));
    if (!consultation) return true;
    const phases = [...consultation.phases, ...(consultation.current ? [consultation.current] : [])];
    sync(top, [{ ...consultation, phase: null, phases: null, current: null }], drawTop);
    sync(outcome, consultation.result || consultation.error ? [consultation] : [], drawOutcome);
    if (phases.length) table.show(picture, phases);
    else fill(picture, isOpen(consultation) && emptyState("panel", "Waiting for its turn", "The members fill in here as they work."));
    return isOpen(consultation);
  });
  return [back("#/consultations", "Consultations"), top, notice.element, outcome, picture, reader];
}

class PhaseTable {
  #head = h("tr");
  #body = h("tbody");
  #rows = new Map();
  #onOpen;
  #element = h("section", { class: "picture", "aria-label": "Members by phase", tabindex: 0 }, h("table", {}, h("thead", {}, this.#head), this.#body));

  constructor(onOpen) {
    this.#onOpen = onOpen;
  }

  show(place, phases) {
    if (!this.#element.isConnected) fill(place, this.#element);
    const titles = phases.map((phase) => h("th", { scope: "col" }, phaseName(phase), phase.seconds && h("small", {}, delay(phase.seconds * 1000))));
    fill(this.#head, h("th", { scope: "col" }, h("span", { class: "unseen" }, "Member")), titles);
    const membersOf = (phase) => phase.members ?? phase.contributions.map(({ member }) => member);
    for (const member of new Set(phases.flatMap(membersOf))) {
      if (!this.#rows.has(member)) this.#rows.set(member, this.#body.appendChild(h("tr")));
      const cells = phases.map((phase) => ({
        id: phaseName(phase),
        takesPart: membersOf(phase).includes(member),
        part: phase.contributions.find((each) => each.member === member),
      }));
      sync(this.#rows.get(member), [{ id: "", member }, ...cells], (cell) => (cell.member ? h("th", { scope: "row" }, member) : this.#cell(cell)));
    }
  }

  #cell({ id: phase, takesPart, part }) {
    if (!part) return h("td", {}, takesPart && h("p", { class: "cell working" }, "Working…"));
    const mark = part.error ? badge("Dropped out", "bad") : part.differs && badge("Differs", "warn");
    const attributes = { class: `cell ${part.differs ? "differs" : ""}`, onclick: () => this.#onOpen(phase, part) };
    const words = h("span", { class: "excerpt" }, part.error ?? part.conclusion ?? fields(part.text)?.answer ?? part.text);
    return h("td", {}, h("button", attributes, words, mark));
  }
}

// A report is a JSON form.
function fields(text) {
  try {
    return text.startsWith("{") ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}

const definitions = (entries) =>
  h("dl", {}, entries.filter(([, text]) => text && typeof text === "string").map(([name, text]) => h("div", {}, h("dt", {}, capital(name)), h("dd", {}, text))));

function openReader(reader, phase, { member, text, error, seconds, usage, tools }) {
  const form = fields(text);
  fill(reader, [
    h("header", {}, h("h2", { id: "reader-title" }, `${member}: ${phase}`), h("button", { onclick: () => reader.close() }, "Close")),
    facts(delay(seconds * 1000), count(usage.inputTokens + usage.outputTokens, "token"), ...tools.map(({ name }) => `Used ${name}`)),
    form ? definitions(Object.entries(form)) : h("p", { class: "prose" }, error ?? text),
  ]).showModal();
}

function drawOutcome({ result, error }) {
  if (!result) return h("section", { class: "card outcome" }, h("h2", {}, "It failed"), h("p", { class: "prose" }, error));
  const { consensus, disagreement, uncertainty, evidence, answer } = result.organizerResult ?? {};
  const verdict = "disagreed" in result && (result.disagreed ? badge("The panel disagreed", "warn") : badge("The panel agreed", "good"));
  const sources = (result.sources ?? []).map((each) => each.passage ?? each);
  return h("section", { class: "card outcome" }, [
    h("header", {}, h("h2", {}, "Answer"), verdict, result.partial && badge("Partial", "warn")),
    h("p", { class: "prose" }, answer ?? result.final),
    definitions(Object.entries({ disagreement: result.disagreed && disagreement, consensus, uncertainty, evidence, "why it is partial": result.shortfall })),
    sources.length > 0 && h("ol", { "aria-label": "Sources" }, sources.map(({ source, place }) => h("li", {}, [source, place].filter(Boolean).join(", ")))),
  ]);
}
