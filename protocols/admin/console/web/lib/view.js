// The address of a page is its object's path in the management API, after "#/".

import { describe, queryString } from './api.js';
import { h, show, update } from './dom.js';

/** @param {string[]} path @param {import('./api.js').Query} query */
export const href = (path, query = {}) => `#/${path.map(encodeURIComponent).join('/')}${queryString(query)}`;

/** Opens a page, or this one anew. @param {string} [address] */
export function go(address = location.hash) {
  if (address === location.hash) dispatchEvent(new Event('hashchange'));
  else location.hash = address;
}

/** Whether pages refresh themselves. */
export const refreshing = { paused: false };

/** One visit to a page. What it has started ends with it. */
export class View {
  #ending = new AbortController();
  /** @type {Map<object, string>} */
  #problems = new Map();
  #banner = h('div', { role: 'alert' });
  #content = h('div', { class: 'page' });
  element = h('div', {}, this.#banner, this.#content);
  signal = this.#ending.signal;

  /** @param {string} address */
  constructor(address) {
    const [path, query] = address.replace(/^#\/?/, '').split('?');
    // This decodes a mistyped escape as it stands, where decodeURIComponent would throw.
    this.path = path.split('/').filter(Boolean).map((step) => new URLSearchParams(`=${step.replace(/[+&]/g, encodeURIComponent)}`).get('') ?? '');
    this.query = Object.fromEntries(new URLSearchParams(query));
    /** The path of the message VPN, for a page that is within one. */
    this.vpn = this.path.slice(0, 2);
  }

  end() {
    this.#ending.abort();
  }

  /** @param {...import('./dom.js').Child} children */
  show(...children) {
    show(this.#content, ...children);
  }

  /** Puts choices into the address, so that a reload or a link keeps them. @param {Record<string, string>} choices */
  remember(choices) {
    Object.assign(this.query, choices);
    if (!this.signal.aborted) history.replaceState(null, '', href(this.path, this.query));
  }

  /** Shows a problem above the page, or without an error takes it back. @param {object} source @param {unknown} [error] */
  report(source, error) {
    if (error) this.#problems.set(source, describe(error));
    else this.#problems.delete(source);
    update(this.#banner, [...new Set(this.#problems.values())].map((text) => h('p', { class: 'notice bad' }, text)));
    this.#content.classList.toggle('stale', this.#problems.size > 0);
  }

  /**
   * Calls load now and then again, one call at a time, and less often if it is slow.
   * Returns a function that asks for a call at once.
   * @param {() => Promise<unknown>} load @param {number} everyMs It is Infinity for only when asked.
   */
  poll(load, everyMs = 2000) {
    let timer = 0;
    let running = false;
    let asked = true;
    const run = async () => {
      if (running || this.signal.aborted) return;
      clearTimeout(timer);
      const started = performance.now();
      if (asked || !(document.hidden || refreshing.paused)) {
        [running, asked] = [true, false];
        await load().then(() => this.report(load), (error) => this.report(load, error));
        running = false;
      }
      const took = performance.now() - started;
      if (asked) run();
      else if (everyMs < Infinity) timer = setTimeout(run, Math.max(everyMs - took, Math.min(3 * took, 15_000)));
    };
    queueMicrotask(run);
    return () => {
      asked = true;
      run();
    };
  }
}
