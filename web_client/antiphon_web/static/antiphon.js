// The client library. antiphon.d.ts describes it.

export { Call } from "./client/call.js";
export { CallError } from "./client/errors.js";
export { listDevices } from "./client/sound.js";
