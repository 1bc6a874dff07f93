// The console's frame: the key, the navigation, and which view is shown.

import { fill, h, icon } from "../dom.js";
import { access, read } from "./api.js";
import { callView, callsView } from "./views/calls.js";
import { consultationView } from "./views/consultation.js";
import { consultationsView } from "./views/consultations.js";
import { embedView } from "./views/embed.js";
import { knowledgeView } from "./views/knowledge.js";
import { Talk } from "./views/talk.js";
import { Notice } from "./widgets.js";

const SECTIONS = {
  talk: { title: "Talk", icon: "microphone", view: () => talk.view() },
  calls: { title: "Calls", icon: "phone", view: callsView, detail: callView },
  consultations: { title: "Consultations", icon: "panel", view: consultationsView, detail: consultationView },
  knowledge: { title: "Knowledge", icon: "book", view: knowledgeView },
  embed: { title: "Embed", icon: "code", view: embedView },
};

const main = h("main");
const links = Object.entries(SECTIONS).map(([name, section]) =>
  h("a", { href: `#/${name}`, "data-section": name }, icon(section.icon), section.title),
);
const brand = () => h("p", { class: "brand" }, h("img", { src: new URL("mark.svg", import.meta.url), alt: "" }), "Antiphon");
let agents = null;
// It outlives its view, so that a call goes on while the operator looks around.
let talk = null;
let leaving = new AbortController();

function askForKey(reason) {
  const notice = new Notice();
  const input = h("input", { type: "password", required: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => (event.preventDefault(), access.use(input.value.trim()));
  const form = h("form", { class: "card", onsubmit: submit }, [
    [brand(), h("h1", {}, "Open the console"), notice.element],
    h("label", { class: "field" }, h("span", {}, "API key"), input),
    h("button", { class: "primary" }, "Continue"),
    h("p", { class: "aside" }, "It is ", h("code", {}, "ANTIPHON_API_KEY"), ", or else in the link that the server printed."),
  ]);
  fill(document.body, h("main", { class: "gate" }, form));
  notice.show(reason ?? "");
  input.focus();
}

async function enter(reason) {
  leaving.abort();
  talk?.hangUp();
  agents = null;
  if (!access.key) return askForKey(reason);
  try {
    agents = (await read("api/v1/agents")).data.filter((agent) => !agent.remote);
  } catch (error) {
    return access.key && askForKey(error.message);
  }
  talk = new Talk(agents, (isInCall) => links[0].classList.toggle("in-call", isInCall));
  const signOut = h("button", { class: "quiet", onclick: () => access.use(null) }, "Sign out");
  fill(document.body, h("header", { class: "frame" }, brand(), h("nav", { "aria-label": "Sections" }, links), signOut), main);
  showView();
}

function showView() {
  const [, wanted, id] = location.hash.split("/");
  const name = Object.hasOwn(SECTIONS, wanted) ? wanted : "talk";
  const { title, view, detail } = SECTIONS[name];
  leaving.abort();
  leaving = new AbortController();
  fill(main, ((id && detail) || view)({ agents, id, signal: leaving.signal }));
  links.forEach((link) => (link.ariaCurrent = link.dataset.section === name ? "page" : null));
  document.title = `${title} · Antiphon`;
}

// The start-up link carries the key in its fragment, which no server or log sees.
function takeKeyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    history.replaceState(null, "", location.pathname + location.search);
    access.use(key);
  }
  return key;
}

access.addEventListener("change", ({ detail }) => enter(detail));
addEventListener("pagehide", () => talk?.hangUp());
addEventListener("hashchange", () => {
  if (takeKeyFromLink() || !agents) return;
  showView();
  main.querySelector("h1").focus({ preventScroll: true });
});
if (!takeKeyFromLink()) enter();
