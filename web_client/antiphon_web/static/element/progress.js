// The consultations that are under way, each with a mark for every member.

import { fill, h } from "../dom.js";

export class Progress {
  element = h("div", { class: "progress", part: "progress", role: "status" });
  #rows = new Map();

  show({ id, status, phase, members, finished }, words) {
    if (status !== "running") {
      this.#rows.get(id)?.remove();
      this.#rows.delete(id);
      return;
    }
    if (!this.#rows.has(id)) this.#rows.set(id, this.element.appendChild(h("p", {}, h("span"), h("span", { class: "marks" }))));
    const [text, marks] = this.#rows.get(id).children;
    // Set only when it changes, so that a screen reader says each phase once.
    if (text.textContent !== words[phase ?? "queued"]) text.textContent = words[phase ?? "queued"];
    fill(marks, members.map((member) => h("i", { class: finished.includes(member) && "done" })));
  }
}
