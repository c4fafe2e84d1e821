// Talking to the server.

import { query } from "./dom.js";

async function request(address, options) {
  const response = await fetch(`/api/${address}`, options);
  if (response.status === 401) location.assign("/sign-in");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function get(path, parameters = {}, signal = undefined) {
  return (await request(`${path}?${query(parameters)}`, { signal })).json();
}

export async function getBlob(path, parameters) {
  return (await request(`${path}?${query(parameters)}`)).blob();
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Run `step` now and `ms` after each end, until `signal` aborts. A hidden tab asks for nothing. */
export async function poll(step, ms, signal) {
  while (!signal?.aborted) {
    try {
      if (!document.hidden) await step();
    } catch (error) {
      if (!signal?.aborted) console.warn(error); // the banner tells the reader
    }
    await new Promise((resolve) => setTimeout(resolve, ms));
  }
}
