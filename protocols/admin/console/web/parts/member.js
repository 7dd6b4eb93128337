// What pages say because the broker is one member of a cluster.

import { broker } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { name } from './widgets.js';

/** It is nothing outside a cluster. */
export const onlyThisMember = () =>
  broker.member && h('p', { class: 'muted' }, 'This is of cluster member ', name(broker.member), ' alone; each has its own messages and clients.');
