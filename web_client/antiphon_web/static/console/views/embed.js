// The lines that put an agent on a page, beside the element that they give.

import { fill, h } from "../../dom.js";
import "../../element/voice.js";
import { gatewayUrl, secretFor } from "../api.js";
import { Notice, agentChoice, heading } from "../widgets.js";

const SECRET_ROUTE = "/voice-secret";
const inAttribute = (text) => text.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const inShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function embedView({ agents }) {
  const [notice, steps, preview] = [new Notice(), h("div", { class: "steps" }), h("div")];
  const choose = agentChoice(agents, draw);
  const option = (text) => h("label", { class: "check" }, h("input", { type: "checkbox", onchange: draw }), text);
  const options = { floating: option("Float in a corner"), "push-to-talk": option("Push to talk") };

  function draw() {
    const agent = agents.find(({ name }) => name === choose.select.value);
    const flags = Object.keys(options).filter((name) => options[name].control.checked);
    const attributes = [`agent="${inAttribute(agent.name)}"`, ...(agent.publicOrigins ? [] : [`secret-url="${SECRET_ROUTE}"`]), ...flags];
    const tags = `<script src="${inAttribute(gatewayUrl)}/static/antiphon-voice.js" async></script>\n<antiphon-voice ${attributes.join(" ")}></antiphon-voice>`;
    fill(steps, step("Add this to your page", "It needs no framework, and loads nothing from anywhere else.", tags, notice), accessStep(agent, notice));
    const element = h("antiphon-voice", { agent: agent.name, "push-to-talk": flags.includes("push-to-talk") });
    fill(preview, Object.assign(element, { options: { secret: secretFor(agent.name) } }));
  }

  draw();
  const side = h("section", { class: "preview" }, h("h2", {}, "Preview"), preview, Object.values(options));
  return [heading("Embed", "One tag gives any page a voice.", choose), notice.element, h("div", { class: "embed" }, steps, side)];
}

function accessStep({ name, publicOrigins }, notice) {
  if (publicOrigins) {
    const origins = h("ul", {}, publicOrigins.map((origin) => h("li", {}, h("code", {}, origin))));
    return h("section", { class: "card" }, h("h2", {}, "That is all"), h("p", {}, "This agent is public, so it answers visitors of these sites:"), origins);
  }
  const body = inShell(JSON.stringify({ session: { model: name } }));
  const command = `curl ${gatewayUrl}/v1/realtime/client_secrets \\\n  -H "Authorization: Bearer $ANTIPHON_API_KEY" \\\n  -d ${body}`;
  const advice = `Have your server answer POST ${SECRET_ROUTE} with the response to this request, so that the key stays with you. Or mark the agent as public, and skip this step.`;
  return step("Give the page a secret", advice, command, notice);
}

function step(title, advice, code, notice) {
  const block = h("pre", { tabindex: 0, role: "group", "aria-label": title }, code);
  const label = h("span", { "aria-live": "polite" }, "Copy");
  const copy = async () => {
    getSelection().selectAllChildren(block);
    if (!navigator.clipboard) throw new Error("Copying needs HTTPS. The text is selected, so press Ctrl+C.");
    await navigator.clipboard.writeText(code);
    label.textContent = "Copied";
    setTimeout(() => (label.textContent = "Copy"), 2000);
  };
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), notice.button(label, copy)), h("p", {}, advice), block);
}
