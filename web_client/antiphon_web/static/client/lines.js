// The conversation as lines of text, from the protocol's events.

const TRANSCRIPTION = "conversation.item.input_audio_transcription";

export class Lines {
  #lines = new Map();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get unanswered() {
    const last = [...this.#lines.values()].findLast(({ text, interrupted }) => text && !interrupted);
    return last?.role === "user" ? last : null;
  }

  follow(event) {
    const { type, item, item_id: id } = event;
    if (type === `${TRANSCRIPTION}.delta`) this.#append(id, "user", event.delta);
    else if (type === `${TRANSCRIPTION}.completed`) this.put(id, "user", { text: event.transcript, final: true });
    else if (/^response\.output_(audio_transcript|text)\.delta$/.test(type)) this.#append(id, "assistant", event.delta);
    else if (type === "conversation.item.done" && ["user", "assistant"].includes(item.role)) {
      const text = item.content.map((part) => part.text ?? part.transcript ?? "").join("");
      // On the bridge, a turn's words come after the turn.
      if (text || item.role === "assistant") {
        this.put(item.id, item.role, { text, final: true, interrupted: item.status === "incomplete" });
      } else this.put(item.id, item.role, {});
    }
  }

  put(id, role, changes) {
    const line = { id, role, text: "", final: false, interrupted: false, ...this.#lines.get(id), ...changes };
    this.#lines.set(id, line);
    this.#onChange(line);
  }

  // When the connection has gone, so that no line waits for ever.
  finish() {
    for (const { id, role, final } of this.#lines.values()) {
      if (!final) this.put(id, role, { final: true, interrupted: role === "assistant" });
    }
  }

  #append(id, role, delta) {
    const line = this.#lines.get(id);
    if (!line?.final) this.put(id, role, { text: (line?.text ?? "") + delta });
  }
}
