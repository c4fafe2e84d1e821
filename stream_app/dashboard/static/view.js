// The page is drawn from state by lit-html, which touches only what has changed, and puts strings
// into text and attributes, never into markup. lit-html/ holds npm's 3.3.3, unchanged.

import { html, render } from "./lit-html/lit-html.js";

export { html, nothing } from "./lit-html/lit-html.js";
export { live } from "./lit-html/directives/live.js";
export { repeat } from "./lit-html/directives/repeat.js";

let whole = () => null;

export const setView = (view) => (whole = view);

/** Call it after any change of state. */
export const draw = () => render(whole(), document.body);

export const emptyState = (title, explanation, ...more) =>
  html`<div class="empty"><h2>${title}</h2><p>${explanation}</p>${more}</div>`;

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return new URLSearchParams(given).toString();
}

/** The address of a page, such as `#detections?station=pond`. */
export function link(page, parameters = {}) {
  const text = query(parameters);
  return text ? `#${page}?${text}` : `#${page}`;
}

/** Follow a link at once. With `replace`, Back skips the present address. */
export function go(address, { replace = false, state = null } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", address);
  dispatchEvent(new Event("hashchange"));
}
