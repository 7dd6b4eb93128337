// What pages say because the broker is one member of a cluster.

import { broker } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { capitalized } from '../lib/format.js';
import { button, name } from './widgets.js';

export const onlyThisMember = () => h('p', { class: 'muted' }, 'This covers only cluster member ', name(broker.member), '; each has its own messages and clients.');

/** Those that the user's last change has brought. They stay, from page to page, until they are dismissed. */
export const warnings = h('section', { class: 'warnings', role: 'alert' });

addEventListener('warnings', (event) => {
  const texts = /** @type {CustomEvent<string[]>} */ (event).detail;
  show(warnings, h('p', { class: 'notice warn' }, texts.map((text) => `${capitalized(text)}. `), button('Dismiss', () => show(warnings), 'small')));
});
