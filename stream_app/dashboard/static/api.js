// Talking to the server.

import { draw, query } from "./view.js";

/** The server's latest word on itself: its trouble, classes and stations alive, and what it serves. */
export const server = { labels: [] };

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const failure = (message, status) => Object.assign(new Error(message), { status });

export async function request(path, parameters, options) {
  const response = await fetch(`/api/${path}?${query(parameters)}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : failure("Stridula does not answer.", 503);
  });
  if (response.status === 401) location.assign("/sign-in");
  if (response.ok) return response;
  throw failure(await response.text(), response.status);
}

export async function get(path, parameters = {}, signal = undefined) {
  return (await request(path, parameters, { signal })).json();
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, {}, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Run `step` and draw, now and `ms` after each end, until `signal` aborts. A hidden tab rests. */
export async function poll(step, ms, signal) {
  while (!signal?.aborted) {
    try {
      if (!document.hidden) await step();
    } catch (error) {
      if (!signal?.aborted && !error.status) console.warn(error); // the banner tells of the rest
    }
    draw();
    await pause(ms);
  }
}
