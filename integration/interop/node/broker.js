// The broker that suites_test.go started, and helpers for talking to it.
import assert from 'node:assert/strict';
import { on } from 'node:events';
import { env, pid } from 'node:process';

export const address = (service) => env[`INTEROP_${service}`];

let names = 0;

// Each test file is a process of its own.
export const name = () => `node${pid}-${names++}`;

async function manage(method, api, path, body) {
  const response = await fetch(`http://${address('ADMIN')}/SEMP/v2/${api}/msgVpns/default${path}`, {
    method,
    headers: { Authorization: `Basic ${btoa(`admin:${env.INTEROP_ADMIN_PASSWORD}`)}` },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert.equal(response.status, 200, text);
  return JSON.parse(text);
}

export const configure = (path, attributes) => manage('PUT', 'config', path, attributes);

export async function createQueue(attributes) {
  const queue = name();
  await configure(`/queues/${queue}`, { ingressEnabled: true, egressEnabled: true, permission: 'consume', ...attributes });
  return queue;
}

export const depth = async (queue) => (await manage('GET', 'monitor', `/queues/${queue}`)).collections.msgs.count;

// Keeps an emitter's events from now on, and returns a function that gives the next one's arguments.
export function collect(emitter, event) {
  const events = on(emitter, event);
  return async () => (await events.next()).value;
}

export const patience = { timeout: 30_000 };
