// Reviews on their way to the server. They are sent in order, each until it is stored, and both
// they and what Undo needs outlast a change of page and a reload.

import { pause, post, server } from "./api.js";
import { draw } from "./view.js";

const UNDO_DEPTH = 500;

// Entries are `{ sound, label }`, where the label null takes a review back.
const { outbox, undoable } = JSON.parse(sessionStorage.reviews ?? '{"outbox":[],"undoable":[]}');
const confirmed = new Map(); // the server's answers, which a list that was asked for earlier lacks
let [isSending, delay, refusal] = [false];

const remember = () => (sessionStorage.reviews = JSON.stringify({ outbox, undoable }));

/** A sound with its latest review. It is `saving` until the server has stored that. */
export function reviewed(sound) {
  const waiting = outbox.findLast((entry) => entry.sound.uid === sound.uid);
  if (!waiting) return { ...sound, ...confirmed.get(sound.uid) };
  const { label } = waiting;
  return { ...sound, label: label ?? sound.predicted, reviewed: label !== null, saving: true };
}

/** Call it when asking for a list, and its result once the list, which is newer, has come. */
export function superseding() {
  const known = [...confirmed];
  return (sounds) => {
    const stale = known.filter(([uid, saved]) => confirmed.get(uid) === saved);
    for (const [uid] of stale) if (sounds.some((sound) => sound.uid === uid)) confirmed.delete(uid);
  };
}

export function review(sound, label) {
  const before = reviewed(sound);
  undoable.push({ sound, label: before.reviewed ? before.label : null });
  undoable.splice(0, undoable.length - UNDO_DEPTH);
  send({ sound, label });
}

/** Undo the latest review, and give its sound. */
export function undoLatest() {
  const entry = undoable.pop();
  if (entry) send(entry);
  return entry?.sound;
}

export function takeBack(sound) {
  undoable.splice(0, Infinity, ...undoable.filter((entry) => entry.sound.uid !== sound.uid));
  send({ sound, label: null });
}

export function reviewTrouble() {
  const count = outbox.length === 1 ? "1 review is" : `${outbox.length} reviews are`;
  const cause = server.problem?.includes(delay) ? "" : ` ${delay}`;
  return delay ? `${count} not saved yet: keep this tab open.${cause}` : refusal;
}

function send(entry) {
  outbox.push(entry);
  refusal = null;
  remember();
  if (!isSending) deliver();
}

async function deliver() {
  isSending = true;
  while (outbox.length) {
    const { sound, label } = outbox[0];
    try {
      const saved = await post(`sounds/${sound.id}/review`, { label, uid: sound.uid });
      confirmed.set(sound.uid, { label: saved.sound.label, reviewed: saved.sound.reviewed });
      server.labels = saved.labels;
    } catch (error) {
      if (![400, 404].includes(error.status)) {
        delay = error.message;
        draw();
        await pause(1000);
        continue;
      }
      refusal = `The review of ${sound.predicted} at ${sound.station} was refused. ${error.message}`;
    }
    outbox.shift();
    delay = null;
    remember();
    draw();
  }
  isSending = false;
}

addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
deliver();
