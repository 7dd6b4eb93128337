// Lists, creates, edits and deletes configuration objects of any kind.

import { checkAddressable, configure, monitor } from '../lib/api.js';
import { h, show, update } from '../lib/dom.js';
import { capitalized, time, words } from '../lib/format.js';
import { kindAt, nameOf } from '../lib/schema.js';
import { go, href } from '../lib/view.js';
import { ask, form, submitButton } from '../parts/dialog.js';
import { editor, prose } from '../parts/editor.js';
import { list } from '../parts/list.js';
import { button, card, field, header, input, link, name, select, toast } from '../parts/widgets.js';
import { particulars } from './particulars.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {import('../lib/schema.js').Kind} Kind */
/** @typedef {import('../lib/view.js').View} View */

/** @param {Kind} kind */
const particularsOf = (kind) => particulars[kind.collections[kind.collections.length - 1]] ?? {};

/** @param {Kind} kind */
const nounOf = (kind) => particularsOf(kind).noun ?? kind.noun;

/** @param {Kind} kind */
const titleOf = (kind) => `${capitalized(nounOf(kind))}s`;

/** @param {Kind} kind @param {string[]} path The collection's. @param {() => void} done */
function create(kind, path, done) {
  const { create: ownDialog, preset = {} } = particularsOf(kind);
  if (ownDialog) return ownDialog(path);
  const given = { ...(kind.settings.some((attribute) => attribute.name === 'enabled') && { enabled: true }), ...preset };
  const { element, changes } = editor(kind.settings, given, false);
  const names = kind.names.map((attribute) =>
    attribute.enum ? field('Syntax', select(attribute.name, attribute.enum)) : field('Name', input(attribute.name, { required: true }), prose(capitalized(attribute.description.replace('Its name: ', '')))));
  ask({ title: `New ${nounOf(kind)}`, content: [names, kind.settings.length > 0 && element], verb: 'Create' }, async (values) => {
    const body = { ...given, ...changes(), ...Object.fromEntries(kind.names.map((attribute) => [attribute.name, values[attribute.name].trim()])) };
    checkAddressable([nameOf(kind, body)]);
    const { data } = await configure('POST', path, body);
    toast(`Created ${nameOf(kind, data)}.`);
    if (kind.children.length) go(href([...path, nameOf(kind, data)]));
    else done();
  });
}

/** @param {Kind} kind @param {string[]} path @param {() => void} done */
export function remove(kind, path, done) {
  const named = path[path.length - 1];
  const content = h('p', {}, name(named), kind.children.length > 0 && ' and all that belongs to it', ' will be gone for good.');
  ask({ title: `Delete the ${nounOf(kind)}?`, content, verb: 'Delete', dangerous: true }, async () => {
    await configure('DELETE', path);
    toast(`Deleted ${named}.`);
    done();
  });
}

/** @param {View} view @param {Kind} kind @param {string[]} path @param {boolean} alone It is all that the page shows. */
function objects(view, kind, path, alone) {
  /** @param {Data} row */
  const pathOf = (row) => [...path, nameOf(kind, row)];
  const isName = !kind.settings.length; // and so has no page
  const last = kind.names[kind.names.length - 1].name;
  /** @type {import('../parts/widgets.js').Column[]} */
  const columns = [['Name', (row) => (isName ? name(row[last]) : link(name(row[last]), pathOf(row)))], ...(particularsOf(kind).columns ?? [])];
  if (kind.names.length > 1) columns.push(['Syntax', (row) => row[kind.names[0].name]]);
  if (isName) columns.push(['', (row) => button('Delete', () => remove(kind, pathOf(row), refresh), 'small', `Delete ${row[last]}`), 'number']);
  const { element, refresh } = list(view, {
    path, columns, key: (row) => nameOf(kind, row), size: alone ? 50 : 10, search: alone ? [last, 'Search by name'] : undefined, ifEmpty: `There is no ${nounOf(kind)} yet.`,
  });
  return { element, add: button(alone ? `New ${nounOf(kind)}` : 'Add', () => create(kind, path, refresh), alone ? 'primary' : 'small', `New ${nounOf(kind)}`) };
}

/** Links to the collection below the VPN or broker, and to each object on the way to a path. @param {string[]} path */
async function crumbs(path) {
  const top = path.slice(0, path[0] === 'msgVpns' && path.length > 2 ? 3 : 1);
  const parents = path.slice(0, -1).map((step, i) => i > top.length - 1 && i % 2 === 1 && link(name(step), path.slice(0, i + 1)));
  return path.length > top.length && [link(titleOf(await kindAt(top)), top), parents];
}

/** @param {View} view */
export async function collection(view) {
  const kind = await kindAt(view.path);
  const { element, add } = objects(view, kind, view.path, true);
  view.show(header(titleOf(kind), { about: particularsOf(kind).about, within: await crumbs(view.path), actions: add }), card('', element));
}

/** The editor of the object at a path. @param {string[]} path @param {string} title */
export async function settings(path, title = '') {
  const [kind, { data }] = await Promise.all([kindAt(path), configure('GET', path)]);
  const holder = h('div');
  let current = editor(kind.settings, data, true);
  show(holder, current.element);
  const save = submitButton('Save');
  const saving = form(holder, save, async () => {
    const changes = current.changes();
    if (!Object.keys(changes).length) return toast('Nothing has been changed.');
    current = editor(kind.settings, (await configure('PATCH', path, changes)).data, true);
    show(holder, current.element);
    save.focus({ preventScroll: true });
    toast(`Saved: ${Object.keys(changes).map(words).join(', ')}.`);
  });
  saving.className = 'saving';
  return card(title, saving);
}

/** Says why a webhook, or a part of one, last failed. @param {View} view */
function lastFailure(view) {
  const notice = h('div');
  view.poll(async () => {
    const { up, lastFailureReason, lastFailureTime } = (await monitor(view.path, {}, view.signal)).data;
    update(notice, h('p', { class: up ? 'notice good' : 'notice bad' }, h('b', {}, up ? 'Up. ' : 'Down. '),
      lastFailureReason ? [up ? `It last failed at ${time(lastFailureTime)}: ` : 'The cause: ', name(lastFailureReason)] : up && 'It has not been down since it started.'));
  });
  return notice;
}

/** @param {View} view @param {import('../lib/dom.js').Child} [state] What goes above the settings. */
export async function object(view, state) {
  const { path } = view;
  const kind = await kindAt(path);
  const [editing, within] = await Promise.all([settings(path, 'Settings'), crumbs(path)]);
  const children = kind.children.map((child) => {
    const { element, add } = objects(view, child, [...path, child.collections[child.collections.length - 1]], false);
    return card(titleOf(child), element, add);
  });
  const above = path.slice(0, kind.collections.length > (path[0] === 'msgVpns' ? 2 : 1) ? -2 : -1);
  view.show(
    header(path[path.length - 1], { within, about: capitalized(nounOf(kind)), actions: button('Delete', () => remove(kind, path, () => go(href(above))), 'danger') }),
    particularsOf(kind).runs && lastFailure(view), state,
    particularsOf(kind).partsFirst ? [children, editing] : [editing, children]);
}

/** @param {View} view */
export async function vpnSettings(view) {
  const kind = await kindAt(view.vpn);
  const deleteVpn = button('Delete the VPN', () => remove(kind, view.vpn, () => go(href(['msgVpns']))), 'danger');
  view.show(header('VPN settings', { about: ['The quota, ports and ways of logging in of ', name(view.vpn[1]), '.'], actions: deleteVpn }), await settings(view.vpn));
}
