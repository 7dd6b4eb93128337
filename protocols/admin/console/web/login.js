import { ApiError, configure, forgetCredentials, hasCredentials, setCredentials } from './lib/api.js';
import { h, show } from './lib/dom.js';
import { form, submitButton } from './parts/dialog.js';
import { field, input } from './parts/widgets.js';
import { brand } from './shell.js';

/** @returns {Promise<import('./lib/api.js').Data>} */
const whoAmI = async () => (await configure('GET', ['about', 'user'])).data;

/** Returns the user, asking for credentials unless this tab has some that hold. @returns {Promise<import('./lib/api.js').Data>} */
export async function logIn() {
  const known = hasCredentials() && (await whoAmI().catch(() => undefined));
  if (known) return known;
  return new Promise((resolve) => {
    const password = input('password', { type: 'password', required: true, autocomplete: 'current-password' });
    const fields = [field('Username', input('username', { required: true, value: 'admin', autocomplete: 'username' })), field('Password', password)];
    const login = form(fields, submitButton('Log in'), async (values) => {
      setCredentials(values.username.trim(), values.password);
      await whoAmI().then(resolve, (error) => {
        forgetCredentials();
        password.select();
        throw error instanceof ApiError && error.httpStatus === 401 ? new Error('The username or password is wrong.') : error;
      });
    });
    show(document.body, h('main', { class: 'login' }, h('section', { class: 'card' }, h('h1', {}, brand()), login,
      h('p', { class: 'muted' }, 'The password of admin is in the file ', h('code', {}, 'admin-password'), ' in the data folder, unless the broker was started with ',
        h('code', {}, 'SLUICE_ADMIN_PASSWORD'), '.'))));
    password.focus();
  });
}
