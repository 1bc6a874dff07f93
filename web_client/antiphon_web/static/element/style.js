// Adopted, not linked, so that it needs nothing of the page's content security policy.

export const STYLE = new CSSStyleSheet();
STYLE.replaceSync(`
:host {
  --accent: var(--antiphon-accent, light-dark(#4a48c8, #a9a8ff));
  --on-accent: var(--antiphon-on-accent, light-dark(#fff, #15142e));
  --paper: var(--antiphon-background, light-dark(#fff, #1d1e24));
  --ink: var(--antiphon-text, light-dark(#1c1d24, #ededf1));
  --danger: var(--antiphon-danger, light-dark(#bd3229, #ff958a));
  --radius: var(--antiphon-radius, 16px);
  --faint: color-mix(in srgb, var(--ink) 70%, var(--paper));
  --line: color-mix(in srgb, var(--ink) 14%, var(--paper));
  --wash: color-mix(in srgb, var(--ink) 6%, var(--paper));
  display: block;
  width: var(--antiphon-width, 400px);
  max-width: 100%;
}
:host([floating]) { position: fixed; z-index: 1000; inset: auto 16px 16px auto; max-width: calc(100vw - 32px); }
:host([floating]) .card { max-height: calc(100dvh - 32px); box-shadow: 0 10px 36px #0003; }
:host([hidden]), [hidden] { display: none !important; }
* { box-sizing: border-box; }
p { margin: 0; }
svg { flex: none; width: 20px; height: 20px; fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap; }

.card {
  position: relative; display: flex; flex-direction: column; height: 100%; padding: 14px;
  border: 1px solid var(--line); border-radius: var(--radius);
  background: var(--paper); color: var(--ink); text-align: start;
  font-family: var(--antiphon-font, system-ui, sans-serif); font-size: 1rem; line-height: 1.4;
}
.top, form { display: flex; align-items: center; gap: 8px; }
form { margin-top: 12px; }
.titles { flex: 1; min-width: 0; }
.titles p { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.label { font-weight: 600; }
.state, .recorded { color: var(--faint); font-size: 0.85em; }

.orb { display: flex; flex: none; align-items: center; justify-content: center; gap: 2px; width: 44px; height: 44px; margin-inline-end: 2px; border-radius: 50%; background: color-mix(in srgb, var(--accent) 14%, var(--paper)); color: var(--accent); }
.orb i { width: 3px; height: calc(3px + var(--size) * (9px + var(--level, 0) * 20px)); border-radius: 2px; background: currentColor; transition: height 80ms; }
:host([state="speaking"]) .orb { background: var(--accent); color: var(--on-accent); }
:host([state$="connecting"]) .orb, :host([state="thinking"]) .orb, .marks i:not(.done) { animation: breathe 1.2s infinite alternate ease-in-out; }
@keyframes breathe { to { opacity: 0.45; } }

button, input { min-height: 44px; border: 0; border-radius: calc(var(--radius) * 1.4); font: inherit; color: inherit; }
button { display: flex; flex: none; align-items: center; justify-content: center; gap: 6px; background: var(--wash); font-weight: 600; cursor: pointer; }
button > svg { pointer-events: none; }
button:hover { filter: brightness(0.95); }
.round { width: 44px; padding: 0; }
.round[aria-pressed="true"] { color: var(--danger); }
.call { padding: 0 16px 0 12px; background: var(--accent); color: var(--on-accent); font-size: 0.94em; }
.call.active { background: var(--danger); color: var(--paper); }
.call.active svg { rotate: 135deg; }
.hold { margin-top: 12px; touch-action: none; user-select: none; -webkit-user-select: none; }
.hold.held { background: var(--accent); color: var(--on-accent); }
input { flex: 1; min-width: 0; padding: 0 16px; border: 1px solid var(--line); background: none; }
input::placeholder { color: var(--faint); }

.recorded:not(:empty) { margin-top: 8px; }
.recorded:not(:empty)::before { content: "● " / ""; color: var(--danger); }
.problem:not(:empty), .progress p { margin-top: 12px; padding: 8px 12px; border-radius: calc(var(--radius) * 0.6); font-size: 0.9em; }
.problem { background: color-mix(in srgb, var(--danger) 12%, var(--paper)); overflow-wrap: anywhere; }
.progress p { display: flex; align-items: center; justify-content: space-between; gap: 12px; background: color-mix(in srgb, var(--accent) 11%, var(--paper)); }
.marks { display: flex; flex-wrap: wrap; gap: 4px; }
.marks i { width: 10px; height: 10px; border: 2px solid var(--accent); border-radius: 50%; }
.marks .done { background: var(--accent); }

.captions { display: flex; flex-direction: column; gap: 6px; max-height: var(--antiphon-captions-height, 260px); margin-top: 12px; overflow-y: auto; }
.captions:not(:has(p:not([hidden]))) { display: none; }
.captions p { position: relative; align-self: start; max-width: 88%; padding: 7px 12px; border-radius: calc(var(--radius) * 0.85); background: var(--wash); font-size: 0.94em; white-space: pre-wrap; overflow-wrap: anywhere; }
.captions .user { align-self: end; background: var(--accent); color: var(--on-accent); }
.interrupted::after { content: " —"; color: var(--faint); }

.top { container-type: inline-size; }
@container (width < 320px) { .call.active { width: 44px; padding: 0; gap: 0; font-size: 0; } }
@media (prefers-reduced-motion: reduce) { * { animation: none !important; transition: none !important; } }
@media (forced-colors: active) { button, .captions p { border: 1px solid; } .orb i, .marks .done { background: CanvasText; } }
`);
