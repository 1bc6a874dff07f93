// The lines of the conversation.

import { fill, h, keepingEndInView } from "../dom.js";

export class Captions {
  // It is not a live region: a screen reader would talk over the agent, and be heard by it.
  element = h("div", { class: "captions", part: "captions", role: "log", "aria-live": "off", tabindex: 0 });
  #rows = new Map();

  show({ id, role, text, interrupted }, words) {
    if (!this.#rows.has(id)) this.#rows.set(id, this.element.appendChild(h("p", { class: role, part: `line ${role}` })));
    const speaker = h("span", { class: "unseen" }, `${role === "user" ? words.you : words.agent}: `);
    keepingEndInView(this.element, () => {
      const row = fill(this.#rows.get(id), speaker, text.trim());
      row.hidden = !text.trim();
      row.classList.toggle("interrupted", interrupted);
    });
  }

  clear() {
    this.#rows.clear();
    fill(this.element);
  }
}
