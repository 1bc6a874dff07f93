// What a call asks of the gateway, and of its own site, over HTTP.

import { CallError, refusal, unreachable } from "./errors.js";

const REQUEST_MS = 10_000;
const OWN_GATEWAY = new URL("../../", import.meta.url).href;

export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, 0)).join("");

export class Gateway {
  #options;
  #root;
  #secret;
  // Whoever comes again with this key continues the conversation.
  #resumeKey = randomId();

  constructor(options) {
    this.#options = options;
    this.#root = new URL((options.gateway ?? OWN_GATEWAY).replace(/\/*$/, "/"), location.href);
  }

  callUrl(route) {
    const url = new URL(route, this.#root);
    url.search = new URLSearchParams({ model: this.#options.agent ?? "", events: true, resume: this.#resumeKey });
    return url;
  }

  // Runs `use` with a secret, and once more with a new one if ours has expired.
  async withSecret(use) {
    const isFresh = !this.#secret;
    this.#secret ??= await this.#newSecret();
    try {
      return await use(this.#secret);
    } catch (error) {
      if (isFresh || error.code !== "invalid_api_key") throw error;
      this.#secret = null;
      return this.withSecret(use);
    }
  }

  async iceServers(secret) {
    const headers = { Authorization: `Bearer ${secret}` };
    const response = await request(new URL("v1/realtime/ice_servers", this.#root), { headers });
    return (await response.json()).ice_servers;
  }

  async answer(secret, offer) {
    const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/sdp" };
    return (await request(this.callUrl("v1/realtime/calls"), { method: "POST", headers, body: offer })).text();
  }

  async #newSecret() {
    const { agent, secret, secretUrl } = this.#options;
    if (secret) return typeof secret === "function" ? secretFrom(secret) : secret;
    const url = secretUrl ?? new URL("v1/realtime/public_secrets", this.#root);
    const headers = { "Content-Type": "application/json" };
    const response = await request(url, { method: "POST", headers, body: JSON.stringify({ agent }) });
    const { value } = (await response.json().catch(() => null)) ?? {};
    if (typeof value === "string") return value;
    throw new CallError("no_secret", `${url} should answer with JSON that has the secret as its "value".`);
  }
}

// It may have failed for want of a network, so a reconnection asks it again.
async function secretFrom(give) {
  try {
    return await give();
  } catch (error) {
    throw new CallError("no_secret", error?.message ?? String(error), { isPassing: true });
  }
}

async function request(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(REQUEST_MS) }).catch(() => {
    throw unreachable();
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (body?.error?.message) throw refusal(body.error);
  if (response.status >= 500) throw unreachable();
  throw new CallError("no_secret", `${new URL(url, location.href).pathname} answered with status ${response.status}.`);
}
