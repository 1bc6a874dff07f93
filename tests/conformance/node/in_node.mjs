import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as sdk from "@openai/agents-realtime";
import "./scenario.js";

const CHUNK_BYTES = 4800;
const given = await json(process.stdin);

const outcome = await runScenario(sdk, "websocket", given, async (session, word) => {
  const sound = Buffer.concat([Buffer.from(given.sounds[word], "base64"), Buffer.alloc(120_000)]);
  for (let at = 0; at < sound.length; at += CHUNK_BYTES) {
    session.sendAudio(new Uint8Array(sound.subarray(at, at + CHUNK_BYTES)).buffer);
    await sleep(20);
  }
});
console.log(JSON.stringify(outcome));
