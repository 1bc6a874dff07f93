// Times and amounts, as people read them.

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const TIME = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });

export const day = (seconds) => DAY.format(seconds * 1000);

export const moment = (seconds) =>
  `${day(seconds) === day(Date.now() / 1000) ? "Today" : day(seconds)}, ${TIME.format(seconds * 1000)}`;

export const length = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export const delay = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const capital = (word) => word[0].toUpperCase() + word.slice(1);
