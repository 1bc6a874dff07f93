// The conversation on screen, kept up to date from the protocol's events.

export class Transcript {
  #list;
  #lines = new Map();

  constructor(list) {
    this.#list = list;
  }

  follow(event) {
    switch (event.type) {
      case "conversation.item.input_audio_transcription.delta":
        if (!this.#lines.get(event.item_id)?.dataset.whole) this.#append(event, "user");
        break;
      case "response.output_audio_transcript.delta":
        this.#append(event, "assistant");
        break;
      case "conversation.item.done":
        if (event.item.type === "message") this.#finish(event.item);
        break;
      default:
        return;
    }
    this.#list.scrollTop = this.#list.scrollHeight;
  }

  #append({ item_id, delta }, role) {
    this.#line(item_id, role).append(delta);
  }

  #finish({ id, role, content, status }) {
    const line = this.#line(id, role);
    line.textContent = content.map((part) => part.text ?? part.transcript ?? "").join("");
    line.dataset.whole = true;
    line.classList.toggle("cut", status === "incomplete");
  }

  #line(id, role) {
    if (!this.#lines.has(id)) {
      const line = Object.assign(document.createElement("li"), { className: role });
      this.#lines.set(id, this.#list.appendChild(line));
    }
    return this.#lines.get(id);
  }
}
