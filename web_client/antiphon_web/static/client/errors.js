export class CallError extends Error {
  name = "CallError";

  constructor(code, message, { isPassing = false } = {}) {
    super(message);
    this.code = code;
    // Another try may work.
    this.isPassing = isPassing;
  }
}

export const unreachable = () =>
  new CallError("unreachable", "The server cannot be reached.", { isPassing: true });

// From the body of an error response or an error event.
export const refusal = ({ code, message, type }) =>
  new CallError(code, message, { isPassing: type === "server_error" || code === "rate_limit_exceeded" });
