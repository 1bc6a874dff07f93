// The parts that the views share.

import { fill, h, icon } from "../dom.js";
import { poll, read } from "./api.js";

const PAGE = 30;
const drawn = new WeakMap();

export const heading = (title, subtitle, ...actions) =>
  h("header", { class: "heading" }, [
    h("div", {}, h("h1", { tabindex: -1 }, title), subtitle && h("p", {}, subtitle)),
    h("div", { class: "actions" }, actions),
  ]);

export const back = (href, text) => h("a", { class: "back", href }, text);

export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

export const facts = (...texts) => h("p", { class: "facts" }, texts.filter(Boolean).map((text) => h("span", {}, text)));

export const emptyState = (iconName, title, ...advice) =>
  h("div", { class: "empty" }, icon(iconName), h("h2", {}, title), h("p", {}, advice));

export function choice(label, options, onChange) {
  const select = h("select", { onchange: () => onChange?.(select.value) });
  const field = h("label", { class: "field" }, h("span", {}, label), select);
  field.offer = (offered) => {
    const chosen = select.value;
    fill(select, offered.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
  };
  field.offer(options);
  return Object.assign(field, { select });
}

export const agentChoice = (agents, onChange) => choice("Agent", agents.map(({ name }) => [name, name]), onChange);

// Where a view says what went wrong.
export class Notice {
  element = h("p", { class: "notice", role: "alert" });

  show(message) {
    if (message !== this.element.textContent) fill(this.element, message && [icon("alert"), message]);
  }

  // Gives what `work` gives, or undefined once its failure is shown.
  async attempt(work) {
    try {
      const result = await work();
      this.show("");
      return result;
    } catch (error) {
      this.show(error.message);
    }
  }

  button(text, work, attributes = {}) {
    const button = h("button", { type: "button", ...attributes }, text);
    button.onclick = async () => {
      if (button.ariaBusy) return;
      button.ariaBusy = true;
      await this.attempt(work);
      button.ariaBusy = null;
    };
    return button;
  }
}

// Draws again only the items that changed, so that focus, selections and open details stay.
export function sync(container, items, draw) {
  const before = drawn.get(container) ?? new Map();
  const focused = container.contains(document.activeElement) && document.activeElement;
  const after = new Map();
  for (const item of items) {
    const [content, known] = [JSON.stringify(item), before.get(item.id)];
    after.set(item.id, known?.content === content ? known : { content, element: draw(item) });
  }
  const elements = Array.from(after.values(), ({ element }) => element);
  const [focusedId] = [...before].find(([, { element }]) => focused && element.contains(focused)) ?? [];
  [...container.children].filter((child) => !elements.includes(child)).forEach((child) => child.remove());
  elements.forEach((element, i) => container.children[i] === element || container.insertBefore(element, container.children[i] ?? null));
  if (focused && !focused.isConnected) after.get(focusedId)?.element.querySelector("a, button, summary")?.focus();
  drawn.set(container, after);
}

// One of the API's lists, kept up to date while its view is open.
export class PagedList {
  #list = h("ul", { class: "list" });
  #empty = h("div");
  #notice = new Notice();
  #more = this.#notice.button("Show more", () => (this.#pages++, this.refresh()), { class: "more", hidden: true });
  #pages = 1;
  #refreshes = 0;
  #options;
  element = h("div", {}, this.#notice.element, this.#list, this.#empty, this.#more);

  // `query`, `draw`, `empty` and `sync` are functions.
  constructor(options) {
    this.#options = options;
    poll(options.signal, () => this.refresh());
  }

  async refresh() {
    const own = ++this.#refreshes;
    const found = await this.#notice.attempt(() => this.#load());
    if (!found || own !== this.#refreshes) return;
    (this.#options.sync ?? sync)(this.#list, found.items, (item) => h("li", {}, this.#options.draw(item)));
    sync(this.#empty, found.items.length ? [] : [{ id: "empty", ...this.#options.query?.() }], this.#options.empty);
    this.#more.hidden = !found.after;
  }

  async #load() {
    const { route, query, signal } = this.#options;
    const found = { items: [], after: "" };
    for (let page = 0; page < this.#pages && found.after !== null; page++) {
      const { data, next } = await read(route, { query: { ...query?.(), limit: PAGE, after: found.after }, signal });
      found.items.push(...data);
      found.after = next;
    }
    return found;
  }
}
