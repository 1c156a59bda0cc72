import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from '@playwright/test';
import { inRepository } from './dlqx.js';
import { untilItAnswers } from './proxies.js';
import { freePort } from './site.js';

const BINARY = process.env.DLQX_TEST_DESKTOP_BINARY ?? inRepository('target/debug/dlqx-desktop');
const KEYS = { Enter: '\uE007', Escape: '\uE00C', Tab: '\uE004', Shift: '\uE008', Control: '\uE009', Alt: '\uE00A' };

const firstLine = async (stream) => (await once(createInterface(stream), 'line'))[0];

/** A screen and a session bus of its own, on which the real app runs under WebDriver. */
export class Desktop {
  /** Everything that was asked of the notification service. */
  notifications = '';

  static async start(site) {
    const desktop = new Desktop();
    await desktop.#prepare(site);
    return desktop;
  }

  async #prepare(site) {
    this.site = site;
    const piped = { stdio: ['ignore', 'pipe', 'ignore'] };
    const display = await firstLine(site.spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp', '-screen', '0', '1440x960x24'], piped).stdout);
    // No services are listed, so the bus starts none by itself: there is a keychain only if a test starts one.
    const busConfig = join(site.folder, 'bus.conf');
    const policy = '<policy context="default"><allow own="*"/><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/></policy>';
    writeFileSync(busConfig, `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>${policy}</busconfig>`);
    const bus = await firstLine(site.spawn('dbus-daemon', [`--config-file=${busConfig}`, '--print-address'], piped).stdout);

    // Stands in for the user's browser: it notes the address that it is asked to open.
    mkdirSync(join(site.folder, 'bin'));
    writeFileSync(join(site.folder, 'bin/xdg-open'), '#!/bin/sh\necho "$1" > "$HOME/opened"\n', { mode: 0o755 });
    this.env = {
      ...site.environment,
      PATH: `${join(site.folder, 'bin')}:${process.env.PATH}`,
      TMPDIR: site.folder,
      DISPLAY: `:${display}`,
      DBUS_SESSION_BUS_ADDRESS: bus,
      NO_AT_BRIDGE: '1',
      WEBKIT_DISABLE_COMPOSITING_MODE: '1',
    };
    const monitor = site.spawn('dbus-monitor', ["interface='org.freedesktop.Notifications'"], { ...piped, env: this.env });
    monitor.stdout.on('data', (text) => (this.notifications += text));

    const port = await freePort();
    this.driver = `http://127.0.0.1:${port}/session`;
    site.spawn('WebKitWebDriver', [`--port=${port}`, '--host=127.0.0.1'], { env: { ...this.env, TAURI_WEBVIEW_AUTOMATION: 'true' } });
    await untilItAnswers(`http://127.0.0.1:${port}/status`);
    site.onClose(() => this.close());
  }

  async startKeychain() {
    const daemon = this.site.spawn('gnome-keyring-daemon', ['--foreground', '--unlock', '--components=secrets'], { env: this.env, stdio: ['pipe', 'ignore', 'ignore'] });
    daemon.stdin.end('password');
    await expect.poll(() => this.#busNames()).toContain('org.freedesktop.secrets');
  }

  #busNames() {
    return this.tool('dbus-send', '--print-reply', '--dest=org.freedesktop.DBus', '/', 'org.freedesktop.DBus.ListNames');
  }

  async #call(method, path, body) {
    const response = await fetch(this.driver + path, { method, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${path}: ${value.error} ${value.message}`);
    return value;
  }

  async open(...args) {
    // A script that a navigation cuts off may never answer, so it must time out well before the `expect` around it.
    const timeouts = { script: 3000 };
    const capabilities = { alwaysMatch: { timeouts, 'webkitgtk:browserOptions': { binary: BINARY, args } } };
    this.session = `/${(await this.#call('POST', '', { capabilities })).sessionId}`;
  }

  async close() {
    if (this.session) await this.#call('DELETE', this.session).catch(() => {});
    this.session = undefined;
    await expect.poll(() => this.isRunning()).toBe(false);
  }

  /** The running app holds a name on the bus, by which later launches find it. */
  isRunning() {
    return this.#busNames().includes('dev.dlqx.explorer');
  }

  /** Starts the app as the system would, without WebDriver. */
  launch(...args) {
    return this.site.spawn(BINARY, args, { env: this.env });
  }

  tool(program, ...args) {
    return execFileSync(program, args, { env: this.env, encoding: 'utf8', timeout: 60_000 }).trim();
  }

  /** Real key events, which also reach the native menu and dialogs. */
  pressIn(title, ...keys) {
    const window = this.tool('xdotool', 'search', '--sync', '--onlyvisible', '--name', title).split('\n')[0];
    this.tool('xdotool', 'windowfocus', '--sync', window, 'key', '--delay', '50', ...keys);
    return window;
  }

  run(script, ...args) {
    return this.#call('POST', `${this.session}/execute/sync`, { script, args });
  }

  /** For `expect`: the text of the first match, looked at until it fits. */
  text(selector) {
    const read = () => this.run('return document.querySelector(arguments[0])?.textContent ?? ""', selector).catch(() => '');
    return expect.poll(read, { intervals: [100] });
  }

  async press(...chords) {
    for (const chord of chords) {
      // A page takes its first focus just after it is painted, and a Tab before that would start from the top.
      if (chord === 'Tab') await expect.poll(() => this.run('return document.activeElement !== document.body'), { intervals: [50] }).toBe(true);
      const keys = (chord.length === 1 ? [chord] : chord.split('+')).map((key) => KEYS[key] ?? key);
      const actions = [...keys.map((value) => ({ type: 'keyDown', value })), ...keys.reverse().map((value) => ({ type: 'keyUp', value }))];
      await this.#call('POST', `${this.session}/actions`, { actions: [{ type: 'key', id: 'keyboard', actions }] });
    }
  }

  async type(text) {
    await expect.poll(() => this.run("return document.activeElement.matches('input, textarea')"), { intervals: [50] }).toBe(true);
    const [focused] = Object.values(await this.#call('GET', `${this.session}/element/active`));
    await this.#call('POST', `${this.session}/element/${focused}/value`, { text: text.replace('\n', KEYS.Enter) });
  }

  async addressOpenedInBrowser() {
    const path = join(this.site.folder, 'opened');
    await expect.poll(() => existsSync(path) && readFileSync(path, 'utf8').endsWith('\n')).toBe(true);
    return readFileSync(path, 'utf8').trim();
  }
}
