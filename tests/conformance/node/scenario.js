// A turn, a tool, an interruption and a hand-off. `say` plays one of the sounds to the session.
globalThis.runScenario = async (sdk, transport, { url, apiKey }, say) => {
  const outcome = { events: [], errors: [], replies: [], cities: [], handoffs: [] };
  const weather = sdk.tool({
    name: "get_weather",
    description: "The weather in a city.",
    parameters: {
      type: "object",
      properties: { city: { type: "string" } },
      required: ["city"],
      additionalProperties: false,
    },
    execute: async ({ city }) => {
      outcome.cities.push(city);
      return "Sun.";
    },
  });
  const billing = new sdk.RealtimeAgent({ name: "billing", instructions: "You bill." });
  const desk = new sdk.RealtimeAgent({ name: "desk", tools: [weather], handoffs: [billing] });
  const session = new sdk.RealtimeSession(desk, { transport });
  const wordsOf = (item) => (item.content ?? []).map((part) => part.transcript).join("");
  session.on("error", (error) => outcome.errors.push(JSON.stringify(error)));
  session.on("agent_handoff", (_context, _from, to) => outcome.handoffs.push(to.name));
  session.on("transport_event", (event) => {
    if (event.event_id) outcome.events.push(event);
    if (event.type === "response.done") {
      outcome.replies.push(event.response.output.map(wordsOf).join(""));
    }
  });

  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const until = async (isMet) => {
    for (let tries = 0; !isMet(); tries++) {
      if (tries === 600) throw new Error(JSON.stringify([outcome.replies, outcome.errors]));
      await sleep(50);
    }
  };
  const ask = async (word, reply) => {
    await say(session, word);
    await until(() => outcome.replies.includes(reply));
  };

  await session.connect({ url, apiKey });
  await ask("hello", "Hello.");
  await ask("weather", "Sunny.");
  await say(session, "story");
  await until(() => outcome.events.some((event) => event.delta?.includes("ten.")));
  await sleep(1500);
  await ask("stop", "Stopped.");
  await ask("billing", "Billing here.");
  outcome.history = session.history.map(wordsOf);
  session.close();
  return outcome;
};
