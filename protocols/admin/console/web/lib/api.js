// The management API. The credentials live in this tab's session storage, and no cookie is
// used, so no other page can make the browser send them.

/** @typedef {Record<string, any>} Data */
/** @typedef {'config' | 'monitor' | 'action'} Api */
/** @typedef {Record<string, string | number | undefined>} Query */
/** @typedef {{query?: Query, body?: Data, signal?: AbortSignal}} Options */

const storageKey = 'sluice.authorization';

export class ApiError extends Error {
  /** @param {string} message @param {number} httpStatus It is 0 if there was no answer. */
  constructor(message, httpStatus) {
    super(message);
    this.httpStatus = httpStatus;
  }
}

/** @param {unknown} error */
export function describe(error) {
  return (error instanceof Error ? error.message : String(error)).replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}

export const hasCredentials = () => sessionStorage.getItem(storageKey) !== null;
export const forgetCredentials = () => sessionStorage.removeItem(storageKey);

/** @param {string} username @param {string} password */
export function setCredentials(username, password) {
  sessionStorage.setItem(storageKey, `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${username}:${password}`)))}`);
}

/**
 * Keeps an integer that a number would round as its digits.
 * @param {string} text @returns {Data}
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source) || value;
  return /\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/** However such a step is escaped, the browser would resolve it, and so reach another object. @param {string[]} path */
export function checkAddressable(path) {
  if (path.includes('.') || path.includes('..')) throw new ApiError('A browser cannot address an object named "." or "..". Use the command line for it.', 400);
}

/**
 * Returns the response if it is a success.
 * @param {string} method @param {Api} api @param {string[]} path @param {Options} options
 */
export async function open(method, api, path, { query = {}, body, signal } = {}) {
  checkAddressable(path);
  const response = await fetch(`SEMP/v2/${api}/${path.map(encodeURIComponent).join('/')}${queryString(query)}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { Authorization: sessionStorage.getItem(storageKey) ?? '', 'Content-Type': 'application/json' },
    credentials: 'omit', // or a 401 would open the browser's own login prompt
  }).catch(() => {
    throw new ApiError(method === 'GET' ? 'The broker does not answer.' : 'The broker did not answer, so this may or may not have been done.', 0);
  });
  if (response.ok) return response;
  const refusal = (await response.json().catch(() => null))?.meta?.error;
  if (response.status === 401) dispatchEvent(new Event('unauthenticated'));
  throw new ApiError(refusal?.description ?? `The answer was HTTP ${response.status}.`, response.status);
}

/** In a cluster, member is the one that has answered last. */
export const broker = { member: '' };

/** @param {string} method @param {Api} api @param {string[]} path @param {Options} [options] */
export async function send(method, api, path, options) {
  const answer = parse(await (await open(method, api, path, options)).text());
  broker.member = answer.meta?.clusterMember ?? broker.member;
  if (answer.meta?.warnings) dispatchEvent(new CustomEvent('warnings', { detail: answer.meta.warnings }));
  return answer;
}

/** @param {string[]} path @param {Query} [query] @param {AbortSignal} [signal] */
export const monitor = (path, query, signal) => send('GET', 'monitor', path, { query, signal });

/** @param {'GET' | 'POST' | 'PATCH' | 'DELETE'} method @param {string[]} path @param {Data} [body] */
export const configure = (method, path, body) => send(method, 'config', path, { body });

/** @param {string[]} path @param {Data} [body] @returns {Promise<Data>} */
export const act = async (path, body = {}) => (await send('PUT', 'action', path, { body })).data;

/**
 * Reads every page of a collection.
 * @param {string[]} path @param {Query} query @param {AbortSignal} [signal]
 */
export async function monitorAll(path, query, signal) {
  /** @type {Data[]} */
  const all = [];
  let cursor;
  do {
    const page = await monitor(path, { ...query, count: 1000, cursor }, signal);
    all.push(...page.data);
    cursor = page.meta.paging?.cursorQuery;
  } while (cursor);
  return all;
}

/**
 * Returns the condition that an attribute contains some text. A comma would end it, so matches anything.
 * @param {string} attribute @param {string} text
 */
export const containing = (attribute, text) => text.trim() && `${attribute}==*${text.trim().replaceAll(',', '*')}*`;
