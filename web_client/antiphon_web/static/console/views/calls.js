// Live and past calls, and one call with its transcript and recording.

import { fill, h, icon } from "../../dom.js";
import { poll, post, read, request } from "../api.js";
import { day, length, moment } from "../format.js";
import { Transcript, entriesOf } from "../transcript.js";
import { Notice, PagedList, back, badge, choice, emptyState, facts, heading, sync } from "../widgets.js";

const TRANSPORTS = { webrtc: "WebRTC", websocket: "WebSocket", phone: "Phone" };
const OUTCOMES = {
  ended: ["Ended"],
  hung_up: ["Hung up by you"],
  resumed: ["Reconnected"],
  expired: ["Reached its limit", "warn"],
  unconnected: ["Did not connect", "warn"],
  failed: ["Failed", "bad"],
  lost: ["Gateway stopped", "bad"],
};

const status = ({ outcome }) => (outcome ? badge(...OUTCOMES[outcome]) : badge("Live", "live"));
const about = (call) => [moment(call.createdAt), h("time"), TRANSPORTS[call.transport], call.public && "Public visitor"];
const hangUpButton = (notice, { id }, done) =>
  notice.button([icon("phone"), "Hang up"], () => post(`v1/realtime/calls/${id}/hangup`).then(done), { class: "danger hang-up" });

// A call's length is set in place. Drawn anew each second, "Hang up" would lose clicks and the focus.
function syncCalls(container, calls, draw) {
  sync(container, calls.map((call) => ({ ...call, seconds: null })), draw);
  container.querySelectorAll("time").forEach((clock, i) => (clock.textContent = length(calls[i].seconds)));
}

export function callsView({ signal }) {
  const notice = new Notice();
  const filter = choice("Show", [["", "All calls"], ["live", "Live"], ["ended", "Past"]], () => list.refresh());
  const list = new PagedList({
    signal,
    route: "api/v1/calls",
    sync: syncCalls,
    query: () => ({ status: filter.select.value }),
    draw: (call) => [
      h("div", {}, h("a", { class: "row-link", href: `#/calls/${call.id}` }, call.agent), facts(...about(call), call.recordedUntil && "Recorded")),
      status(call),
      !call.outcome && hangUpButton(notice, call, () => list.refresh()),
    ],
    empty: ({ status }) =>
      emptyState("phone", status === "live" ? "Nobody is calling" : "No calls yet", [
        "Calls from pages, SDKs and phones show up here. ",
        h("a", { href: "#/talk" }, "Make one now"),
        ".",
      ]),
  });
  return [heading("Calls", "Who is talking now, and what was said before.", filter), notice.element, list.element];
}

export function callView({ id, signal }) {
  const [notice, transcript, top, player] = [new Notice(), new Transcript(), h("div", {}, heading("Call")), h("div")];
  const card = h("section", { class: "card", "aria-label": "Call", hidden: true }, player, transcript.element);
  const drawTop = (call) => {
    const element = heading(call.agent, null, status(call), !call.outcome && hangUpButton(notice, call));
    element.firstChild.append(facts(...about(call), call.sessionId));
    return element;
  };
  poll(signal, async () => {
    const call = await notice.attempt(() => read(`api/v1/calls/${id}`, { signal }));
    if (!call) return true;
    card.hidden = false;
    syncCalls(top, [call], drawTop);
    transcript.show(entriesOf(call), () => emptyState("phone", "Nothing was said", "This call has no messages."));
    if (call.outcome && call.recordedUntil) await notice.attempt(() => showRecording(player, call, signal));
    return !call.outcome;
  });
  return [back("#/calls", "Calls"), top, notice.element, card];
}

// An audio element cannot send the key, so it plays a copy.
async function showRecording(player, { id, recordedUntil }, signal) {
  const src = URL.createObjectURL(await (await request(`api/v1/calls/${id}/recording`, { signal })).blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(src));
  const save = h("a", { href: src, download: `${id}.ogg` }, "Download");
  fill(player, [
    h("audio", { controls: true, src, "aria-label": "Recording" }),
    facts("Caller on the left, agent on the right", `Kept until ${day(recordedUntil)}`, save),
  ]).className = "player";
}
