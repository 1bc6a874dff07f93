// What agents have learned: searching, approving, rating and exporting it.

import { h } from "../../dom.js";
import { download, post } from "../api.js";
import { capital, count, day } from "../format.js";
import { Notice, PagedList, agentChoice, badge, choice, emptyState, facts, heading } from "../widgets.js";

const STATUSES = { pending: ["Awaits approval", "warn"], active: ["Active", "good"], retired: ["Retired"] };
const FLAGGED = "flagged";
const VERDICTS = { correct: "Correct", partial: "Partly", incorrect: "Wrong" };
const FORMATS = { jsonl: ["JSON Lines", "jsonl"], markdown: ["Markdown", "md"], training: ["Training pairs", "jsonl"] };

export function knowledgeView({ agents, signal }) {
  const [notice, done] = [new Notice(), h("p", { class: "unseen", role: "status" })];
  const refresh = () => list.refresh();
  const agent = agentChoice(agents, refresh);
  const status = choice("Status", [["", "Any"], ...Object.entries(STATUSES).map(([value, [text]]) => [value, text]), [FLAGGED, "Flagged by callers"]], refresh);
  const search = h("input", { type: "search", maxlength: 1000, autocomplete: "off", oninput: refresh });
  const format = choice("Format", Object.entries(FORMATS).map(([value, [text]]) => [value, text]));
  const verdicts = new Map();
  const act = (entry, action, body) => async () => {
    await post(`api/v1/knowledge/${entry.id}/${action}`, body);
    if (body) verdicts.set(entry.id, body.verdict);
    done.textContent = body ? `Marked as ${body.verdict}.` : `${capital(action)}d.`;
    await refresh();
  };
  const exportAll = () => {
    const query = { agent: agent.select.value, format: format.select.value };
    return download("api/v1/knowledge/export", query, `${query.agent}-${query.format}.${FORMATS[query.format][1]}`);
  };
  const actions = (entry) => [
    entry.status === "pending" && notice.button("Approve", act(entry, "approve"), { class: "primary" }),
    h("div", { class: "segments", role: "group", "aria-label": "Feedback" }, Object.entries(VERDICTS).map(([verdict, text]) =>
      notice.button(text, act(entry, "feedback", { verdict }), { "aria-pressed": String(verdicts.get(entry.id) === verdict) }),
    )),
    notice.button("Retire", act(entry, "retire"), { class: "quiet" }),
  ];
  const list = new PagedList({
    signal,
    route: "api/v1/knowledge",
    query: () => ({ agent: agent.select.value, q: search.value.trim(), ...filterFor(status.select.value) }),
    draw: (entry) => drawEntry(entry, entry.status !== "retired" && actions(entry)),
    empty: (query) =>
      query.q || query.status || query.flagged
        ? emptyState("book", "Nothing matches", "Try other words, or another status.")
        : emptyState("book", "Nothing learned yet", "When a consultation corrects what the model would have said, its answer is kept here for the next caller."),
  });
  return [
    heading("Knowledge", "Answers for the next caller. Those in a caller's words wait for your approval.", format, notice.button("Export", exportAll)),
    h("div", { class: "toolbar", role: "search" }, h("label", { class: "field wide" }, h("span", {}, "Search"), search), agent, status),
    [notice.element, done, list.element],
  ];
}

const filterFor = (value) => (value === FLAGGED ? { flagged: true } : { status: value });

function drawEntry(entry, actions) {
  const basis = entry.basis === "sources" ? count(entry.evidence.length, "source") : "Agreed by the panel";
  const quotes = entry.evidence.map(({ source, place, text }) => [h("dt", {}, [source, place].filter(Boolean).join(", ")), h("dd", {}, text)]);
  const alone = entry.mistake ? [h("dt", {}, "The model alone"), h("dd", {}, entry.mistake)] : [];
  const flag = entry.flagged && badge(`Flagged by ${count(entry.objections, "caller")}`, "warn");
  const owner = entry.sessionId && `From thread ${entry.sessionId}, and deleted with it`;
  return h("article", { class: "entry" }, [
    h("header", {}, h("h2", {}, entry.question), flag, badge(...STATUSES[entry.status])),
    h("p", { class: "prose" }, entry.answer),
    facts(day(entry.createdAt), basis, `${Math.round(entry.confidence * 100)}% confidence`, `Recalled ${count(entry.uses, "time")}`, entry.retiredBecause, owner),
    h("details", {}, h("summary", {}, "Evidence"), h("dl", {}, alone, quotes)),
    h("div", { class: "actions" }, actions),
  ]);
}
