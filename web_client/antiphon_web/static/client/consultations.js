// The panel's progress, from the antiphon.consultation.* events.

export class Consultations {
  #known = new Map();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  follow(event) {
    const [, stage] = event.type.split("antiphon.consultation.");
    if (!stage) return;
    const { consultation_id: id, kind } = event;
    const known = this.#known.get(id) ?? { id, kind, members: [], finished: [] };
    const changes = {
      started: { question: event.question },
      phase: { phase: event.phase, members: event.members, finished: [] },
      contribution: { phase: event.phase, members: event.members, finished: [...known.finished, event.member] },
    }[stage] ?? { status: stage };
    this.#put({ ...known, status: "running", ...changes });
  }

  // When the connection has gone. An ending that comes meanwhile is never told again.
  loseTrack() {
    for (const known of this.#known.values()) {
      if (known.status === "running") this.#put({ ...known, status: "unknown" });
    }
  }

  #put(consultation) {
    this.#known.set(consultation.id, consultation);
    this.#onChange(consultation);
  }
}
