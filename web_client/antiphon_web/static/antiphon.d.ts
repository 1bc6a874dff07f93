export type State = "idle" | "connecting" | "reconnecting" | "listening" | "thinking" | "speaking";
export type Transport = "webrtc" | "websocket";

/** A function that the agent can have the page run. What it returns goes back as text or JSON. */
export interface Tool {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: object;
  run(input: any): unknown;
}

export interface CallOptions {
  /** Its name. By default the secret's agent, or else the first public one. */
  agent?: string;
  /** By default, the gateway that served this library. */
  gateway?: string;
  /** Your endpoint, which answers a POST with a client secret. A public agent needs none. */
  secretUrl?: string;
  /** In place of `secretUrl`. A function is asked again when its secret has expired. */
  secret?: string | (() => string | Promise<string>);
  /** By default WebRTC, and a WebSocket where that does not connect. */
  transport?: Transport;
  /** The microphone is heard only between `startTalking` and `stopTalking`. */
  pushToTalk?: boolean;
  microphoneId?: string;
  speakerId?: string;
  /** On top of the agent's own. A public agent takes neither these nor tools. */
  instructions?: string;
  tools?: Tool[];
  /** For RTCPeerConnection, over the gateway's `iceServers`. */
  rtcConfiguration?: RTCConfiguration;
}

/** One message. It is reported again, under the same id, whenever it changes. */
export interface Line {
  id: string;
  role: "user" | "assistant";
  text: string;
  final: boolean;
  /** The agent was cut off, and `text` is what was heard. */
  interrupted: boolean;
}

/** A question that the panel, or research, works on while the call goes on. */
export interface Consultation {
  id: string;
  kind: "symposium" | "research";
  /** It is "unknown" from a dropped connection or a hang-up until there is news of it. */
  status: "running" | "completed" | "failed" | "cancelled" | "unknown";
  question?: string;
  phase?: string;
  /** Who works in this phase, and who has finished. */
  members: string[];
  finished: string[];
}

/** An event of the Realtime protocol. */
export interface RealtimeEvent {
  type: string;
  [field: string]: any;
}

export interface CallEvents {
  state: CustomEvent<State>;
  line: CustomEvent<Line>;
  /** From 0 to 1, twenty times a second. */
  level: CustomEvent<{ microphone: number; speaker: number }>;
  consultation: CustomEvent<Consultation>;
  /** If the call has ended by it, `state` is "idle" already. */
  problem: CustomEvent<CallError>;
  realtime: CustomEvent<RealtimeEvent>;
}

export class CallError extends Error {
  /** The gateway's, or one of `microphone`, `unreachable`, `no_secret` and `connection_lost`. */
  readonly code: string;
}

/** One conversation. Once it has ended, make another. */
export class Call extends EventTarget {
  constructor(options?: CallOptions);
  readonly state: State;
  readonly transport: Transport | null;
  /** The gateway's id for it, which a reconnection changes. */
  readonly id: string | null;
  readonly recorded: boolean;
  readonly hasMicrophone: boolean;
  muted: boolean;
  /**
   * Call it from a click or a key, so that the browser lets it sound. It gives false, after a
   * `problem`, if the call did not connect. With `voice: false` replies are in text, and nothing is
   * heard until `useMicrophone`.
   */
  start(options?: { voice?: boolean }): Promise<boolean>;
  hangUp(): void;
  /** It is kept until the gateway has it, also across a reconnection. */
  sendText(text: string): void;
  startTalking(): void;
  stopTalking(): void;
  /** Gives false, after a `problem`, if it cannot be opened. */
  useMicrophone(deviceId?: string): Promise<boolean>;
  useSpeaker(deviceId: string): Promise<void>;
  /** Any event of the protocol. It is dropped while there is no connection. */
  send(event: RealtimeEvent): void;
  addEventListener<K extends keyof CallEvents>(
    type: K,
    listener: (event: CallEvents[K]) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...given: Parameters<EventTarget["addEventListener"]>): void;
}

export interface Device {
  id: string;
  label: string;
}

/** Browsers name the devices only once the microphone has been allowed. */
export function listDevices(): Promise<{ microphones: Device[]; speakers: Device[] }>;

declare global {
  interface HTMLElementTagNameMap {
    "antiphon-voice": HTMLElement & {
      options: CallOptions;
      /** In place of its own texts, by the names in element/words.js. */
      words: Record<string, string>;
      readonly call: Call | null;
    };
  }
}
