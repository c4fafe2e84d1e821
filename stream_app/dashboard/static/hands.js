// Telling what a key or a tap is meant for.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PX = 30;

let pointed; // the control that has the focus because it was clicked, and not tabbed to
let [lastTap, isSecondTap] = [{ timeStamp: -Infinity }, false];
let [lifted, lift] = [Promise.resolve(), () => {}];

const listen = (type, listener) => addEventListener(type, listener, { capture: true });

listen("pointerdown", ({ target }) => {
  pointed = target.closest("button, select, a") ?? target.closest("label")?.control;
  lift();
  // The click follows the release. A menu swallows both, so it is not waited for.
  if (target.closest(".row")) lifted = new Promise((resolve) => (lift = resolve));
});
for (const type of ["pointerup", "pointercancel", "contextmenu"]) listen(type, () => setTimeout(lift));
listen("focusout", ({ target }) => target === pointed && (pointed = null));
listen("click", (tap) => {
  const distance = Math.hypot(tap.clientX - lastTap.clientX, tap.clientY - lastTap.clientY);
  const isSoon = tap.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS;
  isSecondTap = tap.detail > 0 && isSoon && distance < DOUBLE_TAP_PX;
  if (tap.detail > 0) lastTap = tap;
});
listen("keyup", ({ key, target }) => {
  if ((key === "Escape" || key === "Enter") && target.matches(".filters *")) target.blur();
});

/** Resolves once no row is being pressed, so that none is taken away from under a finger. */
export const released = () => lifted;

/** A listener that ignores the second tap of two, which would fall on a sound not yet seen. */
export const once = (action) => () => isSecondTap || action();

/** Whether a key belongs to the control in focus, and is no shortcut. */
function isTaken({ key, target }) {
  if (target.matches("input")) return true;
  if (target.matches("select")) return target !== pointed || target.matches(":is(:open)");
  return key === " " && target !== pointed && target.matches("button:not([aria-current])");
}

/** `actions` has a function for each key. Only those in `repeating` act again while held down. */
export function listenToKeys(actions, repeating, signal) {
  const listener = (event) => {
    const key = event.key?.toLowerCase();
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (!Object.hasOwn(actions, key) || isModified || isTaken(event)) return;
    event.preventDefault();
    if (event.target === pointed) pointed.blur();
    if (!event.repeat || repeating.includes(key)) actions[key]();
  };
  addEventListener("keydown", listener, { signal });
}
