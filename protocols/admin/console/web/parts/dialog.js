import { describe } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { button, toast } from './widgets.js';

/** @typedef {import('../lib/dom.js').Child} Child */

/**
 * A form that is submitted once at a time, and shows above its buttons why that failed.
 * @param {Child} content @param {Child} buttons
 * @param {(values: Record<string, string>) => Promise<unknown>} submit
 */
export function form(content, buttons, submit) {
  const problem = h('div', { role: 'alert' });
  const element = h('form', {}, h('div', { class: 'fields' }, content), h('footer', {}, problem, h('div', { class: 'actions' }, buttons)));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    show(problem);
    try {
      await submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)])));
    } catch (error) {
      if (element.isConnected) show(problem, h('p', { class: 'notice bad' }, describe(error)));
      else toast(describe(error));
    }
    element.ariaBusy = null;
  };
  return element;
}

/** @param {string} text @param {string} classes */
export const submitButton = (text, classes = 'primary') => h('button', { class: classes }, text);

let opened = 0;

/**
 * Opens a modal dialog. It goes with Escape, or when another page opens.
 * @param {string} title @param {(close: () => void, closed: AbortSignal) => Child} build @param {string} [classes]
 */
export function dialog(title, build, classes) {
  const id = `dialog-${++opened}`;
  const closing = new AbortController();
  const element = h('dialog', { class: classes, 'aria-labelledby': id });
  const close = () => element.close();
  element.onclose = () => {
    closing.abort();
    element.remove();
    if (document.activeElement === document.body) document.querySelector('main')?.focus({ preventScroll: true }); // its opener has gone
  };
  show(element, h('h2', { id }, title), build(close, closing.signal));
  addEventListener('hashchange', close, { signal: closing.signal });
  document.body.append(element);
  element.showModal();
}

/**
 * Opens a form that closes once submit has succeeded. If it is dangerous, the focus starts on Cancel.
 * @param {{title: string, content: Child, verb: string, dangerous?: boolean}} parts
 * @param {(values: Record<string, string>, closed: AbortSignal) => Promise<unknown>} submit
 */
export function ask({ title, content, verb, dangerous }, submit) {
  dialog(title, (close, closed) =>
    form(content, [button('Cancel', close), submitButton(verb, dangerous ? 'primary danger' : 'primary')], (values) => submit(values, closed).then(close)));
}
