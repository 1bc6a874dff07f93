// Building elements. Text only ever becomes a text node, so nothing needs escaping.

const ICONS = {
  phone: "M5 4h3.5l2 5-2.5 1.5a11 11 0 0 0 5.5 5.5l1.5-2.5 5 2V19a1.5 1.5 0 0 1-1.6 1.5A16.5 16.5 0 0 1 3.5 5.6 1.5 1.5 0 0 1 5 4Z",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0ZM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  muted: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0ZM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21M4 3l16 17",
  send: "M12 19V5M6 11l6-6 6 6",
  panel: "M9.5 6.5a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M3.5 17a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M15.5 17a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M10.5 9l-3 5.5M13.5 9l3 5.5M9 17h6",
  book: "M12 6.5C10 5 7 4.5 4 5v13c3-.5 6 0 8 1.5 2-1.5 5-2 8-1.5V5c-3-.5-6 0-8 1.5Zm0 0v13",
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  alert: "M12 4 2.5 20h19ZM12 10v4.5M12 17.2v.1",
};

// h("a", { href }, "text"). A key that begins with "on" is a listener, and `--name` a CSS variable.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

// Children may be nested in arrays. Those that are false, null or empty are left out.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", true);
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

// Changes a scrolling list, and follows its end unless the reader has scrolled away from there.
export function keepingEndInView(list, change) {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 48;
  change();
  if (wasAtEnd) list.scrollTop = list.scrollHeight;
}
