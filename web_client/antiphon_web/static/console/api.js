// The gateway's routes, with the operator's key.

const ROOT = new URL("../../", import.meta.url);
const KEPT_AS = "antiphon.key";
const POLL_MS = 1000;

export const gatewayUrl = ROOT.href.replace(/\/$/, "");
export const access = Object.assign(new EventTarget(), {
  key: localStorage.getItem(KEPT_AS),

  // With no key, `reason` says why.
  use(key, reason) {
    if ((this.key = key)) localStorage.setItem(KEPT_AS, key);
    else localStorage.removeItem(KEPT_AS);
    this.dispatchEvent(new CustomEvent("change", { detail: reason }));
  },
});

export async function request(route, { method = "GET", query = {}, body, signal } = {}) {
  const url = new URL(route, ROOT);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = { Authorization: `Bearer ${access.key}` };
  const response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The gateway cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401) access.use(null, "That key is not valid.");
  throw new Error(error?.message ?? `The gateway answered with status ${response.status}.`);
}

export const read = async (route, options) => (await request(route, options)).json();
export const post = (route, body) => request(route, { method: "POST", body });

// Not the key itself: a WebSocket carries it as a subprotocol, which cannot hold a "/" or a "=".
export const secretFor = (model) => async () =>
  (
    await read("v1/realtime/client_secrets", {
      method: "POST",
      body: { session: { model }, antiphon: { error_details: true } },
    })
  ).value;

// Runs `step` until it gives false or the view is left. A hidden tab asks for nothing.
export async function poll(signal, step) {
  while (!signal.aborted && (document.hidden || (await step()) !== false)) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

export async function download(route, query, name) {
  const url = URL.createObjectURL(await (await request(route, { query })).blob());
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
