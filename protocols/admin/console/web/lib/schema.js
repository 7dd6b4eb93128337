// The kinds of configuration object, from the broker's OpenAPI document. A setting that
// the broker gains therefore has an editor here at once.

import { configure } from './api.js';

/** @typedef {import('./api.js').Data} Data */
/** An attribute's OpenAPI schema, with its name. @typedef {Data & {name: string}} Attribute */
/**
 * @typedef {object} Kind
 * @property {string[]} collections Those of its ancestors, and its own.
 * @property {string} noun
 * @property {Attribute[]} names The one or two that an object's name is made of.
 * @property {Attribute[]} settings Those that can be changed.
 * @property {Kind[]} children
 */

/** @type {Kind[] | undefined} */
let kinds;

/** @param {Data} schema @returns {Kind} */
function kindOf(schema) {
  /** @type {Attribute[]} */
  const all = Object.entries(schema.properties).map(([name, attribute]) => ({ ...attribute, name })).sort((a, b) => a['x-order'] - b['x-order']);
  return {
    collections: schema['x-path'].split('/').filter((/** @type {string} */ step) => step && !step.startsWith('{')),
    noun: schema.title,
    names: all.filter(({ name }) => schema['x-name'].includes(name)),
    settings: all.filter((attribute) => !attribute['x-fixed'] && !attribute['x-label']),
    children: [],
  };
}

/** Returns the kind of the object or collection at a path. @param {string[]} path */
export async function kindAt(path) {
  if (!kinds) {
    const schemas = /** @type {Data[]} */ (Object.values((await configure('GET', ['spec'])).components.schemas));
    kinds = schemas.filter((schema) => schema['x-name']).map(kindOf);
    for (const kind of kinds) kind.children = kinds.filter((other) => String(other.collections.slice(0, -1)) === String(kind.collections));
  }
  const kind = kinds.find(({ collections }) => String(collections) === String(path.filter((_, i) => i % 2 === 0)));
  if (!kind) throw new Error('There is no such page.');
  return kind;
}

/** @param {Kind} kind @param {Data} object */
export const nameOf = (kind, object) => kind.names.map(({ name }) => object[name]).join(',');
