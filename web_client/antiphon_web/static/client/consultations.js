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
    const known = this.#known.get(id) ?? { id, kind, status: "running", members: [], finished: [] };
    const changes = {
      started: { question: event.question },
      phase: { phase: event.phase, members: event.members, finished: [] },
      contribution: { phase: event.phase, members: event.members, finished: [...known.finished, event.member] },
    }[stage] ?? { status: stage };
    this.#known.set(id, { ...known, ...changes });
    this.#onChange(this.#known.get(id));
  }
}
