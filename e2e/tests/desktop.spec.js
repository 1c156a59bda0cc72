import { once } from 'node:events';
import { existsSync, readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Desktop } from '../support/desktop.js';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';
import { signIn, startTeamServer } from '../support/issuer.js';
import { Rabbit } from '../support/rabbit.js';
import { emptyRedis } from '../support/redis.js';

const WINDOW = '^DLQ Explorer$';

/** From a link to the day, through the spike and a task, to a finished replay. */
async function replayTheSpike(desktop, site) {
  await once(desktop.launch(`dlqx://open/${DAY}`), 'exit');
  await desktop.text('.total > b').toBe('184');
  await desktop.press('b', 'Enter');
  await desktop.text('.total > b').toBe('42');
  await desktop.press('Enter');
  await desktop.text('.tree').toContain('9007199254740993');
  await desktop.text('.stack').toContain('writeBatch');
  await desktop.press('a', 'r');
  await desktop.text('dialog').toContain('Replay 40 tasks in');
  await desktop.type('search is back');
  await desktop.press('Control+Enter');
  await desktop.text('.log').toMatch(/search is back.*Finished/);
  expect(site.received).toHaveLength(40);
  await expect.poll(() => desktop.notifications).toMatch(/Replay R-1 finished[^]*40 sent, 0 failed/);

  await desktop.press('Shift+X');
  const saved = join(site.folder, 'saved.csv');
  desktop.pressIn('Save the export', 'ctrl+a');
  desktop.tool('xdotool', 'type', saved);
  const save = () => (existsSync(saved) ? readFileSync(saved, 'utf8') : desktop.tool('xdotool', 'key', 'Return'));
  await expect.poll(save, { intervals: [1000] }).toMatch(/R-1,delayed_resend,done,.*search is back/);
}

const settingsOf = (site) => readFileSync(join(site.folder, '.config/dlq-explorer/connections.json'), 'utf8');

test.describe('the desktop app', { tag: '@desktop' }, () => {
  // Keys and focus pass through WebDriver and a bare X server. A test that needed the retry is reported as flaky.
  test.describe.configure({ retries: 1 });

  test('opens a folder on first run, replays by keyboard, and remembers it', async ({ site }) => {
    site.add('part', incident);
    await site.configure();
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toMatch(/Try the demo.*Open a folder.*Open an S3 URL.*Open a config file.*Connect to a team server/);
    await desktop.press('Tab', 'Enter');
    await desktop.type('/no/such/folder\n');
    await desktop.text('.problem').toContain('Check the path');
    await desktop.press('Control+a');
    await desktop.type(join(site.folder, 'cell-1'));
    await desktop.press('Tab');
    await desktop.type(`${site.workerUrl}\n`);
    await desktop.text('.top').toContain('cell-1');

    await replayTheSpike(desktop, site);
    await desktop.text('.banner').toContain('on this machine only');
    await desktop.close();
    await desktop.open();
    await desktop.text('.top').toContain('cell-1');
    await desktop.press('g', 'h');
    await desktop.text('.log').toContain('search is back');
    await desktop.press('Control+o');
    await desktop.text('dialog').toContain('Recent');
    await desktop.press('j', 'Enter');
    await desktop.text('.cell-list').toContain('SearchTimeoutError');
    await desktop.text('.env').toBe('demo');
  });

  test('takes the demo from its spike to a replay that passes its canary', async ({ site }) => {
    const desktop = await Desktop.start(site);
    await desktop.open('--demo');
    await desktop.text('.cell-list').toContain('billing.dead');
    await desktop.press('Enter');
    await desktop.text('body:not(:has(.partial)) .patterns').toContain('SearchTimeoutError');
    await desktop.press('m', 'Enter');
    await desktop.text('.stack').toContain('sendBulk');
    await desktop.press('Shift+R');
    await desktop.text('dialog').toMatch(/Replay [\d,]+ tasks in demo/);
    await desktop.type('search is back');
    await desktop.press('Control+Enter');
    await desktop.text('.log').toMatch(/search is back.*Watching the canary/);
    await desktop.text('.log').toContain('Canary passed');
    await desktop.press('=');
    await expect.poll(() => desktop.run('return document.activeElement.selectionEnd - document.activeElement.selectionStart')).toBe(3);
    await desktop.press('7', 'Enter');
    await desktop.text('.log').toContain('resend, 7 per second');
    await desktop.press('Shift+C');
    await desktop.text('.log').toContain('Cancelled');
  });

  test('signs in to a team server with the browser, and keeps the token in the keychain', async ({ page, site }) => {
    site.add('part', incident);
    const { url } = await startTeamServer(site);
    const desktop = await Desktop.start(site);
    await desktop.startKeychain();
    await desktop.open();
    await desktop.text('.welcome').toContain('team server');
    await desktop.press('Tab', 'Tab', 'Tab', 'Tab', 'Tab', 'Enter');
    await desktop.type(`${url}\n`);
    await desktop.text('.problem').toContain('Finish signing in');

    await page.goto(await desktop.addressOpenedInBrowser());
    await signIn(page, 'operator');
    const link = await page.getByRole('link', { name: 'Return to DLQ Explorer' }).getAttribute('href');
    const stolen = { code: new URL(link).searchParams.get('code'), verifier: 'a guess' };
    expect((await page.request.post(`${url}auth/token`, { data: stolen })).status()).toBe(401);
    await once(desktop.launch(link), 'exit');
    await desktop.text('.status').toContain('operator@example.test');

    await replayTheSpike(desktop, site);
    await desktop.text('.log').toContain('by operator@example.test');
    await desktop.text('.banner').toBe('');
    await desktop.close();
    await desktop.open();
    await desktop.text('.status').toContain('operator@example.test');
    expect(JSON.parse(settingsOf(site))).toEqual({ connections: [{ kind: 'server', url }] });
  });

  test('without a keychain a pasted token lasts until the app quits', async ({ site }) => {
    const { url, issuer } = await startTeamServer(site);
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toContain('team server');
    await desktop.press('Tab', 'Tab', 'Tab', 'Tab', 'Tab', 'Enter');
    await desktop.type(url);
    await desktop.press('Tab');
    await desktop.type(`${issuer.token('viewer')}\n`);
    await desktop.text('.status').toContain('viewer@example.test');
    await desktop.press('Control+o');
    await desktop.text('dialog').toContain('kept until you quit');

    await desktop.close();
    await desktop.open();
    await desktop.text('.problem').toContain('Sign in');
    expect(settingsOf(site)).not.toContain('eyJ');
  });

  test('lets a link choose only a view, has no Tauri capability, and asks before quitting during a replay', async ({ site }) => {
    site.add('part', incident);
    const config = await site.configure();
    const desktop = await Desktop.start(site);
    await desktop.open('--config', config);
    await desktop.text('.env').toBe('prod');
    await once(desktop.launch(`dlqx://elsewhere.test/api/v1/replays/tasks${DAY}&reason=x&text=');alert(1);//`), 'exit');
    await desktop.text('.chip bdi').toBe("');alert(1);//");
    expect(await desktop.run('return location.origin + location.pathname')).toBe('dlqx-app://localhost/tasks');
    const invoke = "return __TAURI_INTERNALS__.invoke('plugin:app|version').then(() => 'allowed', () => 'refused')";
    expect(await desktop.run(invoke)).toBe('refused');
    expect(site.received).toEqual([]);

    await desktop.press('u', 'a', 'r');
    await desktop.text('dialog').toContain('Replay 184 tasks in');
    await desktop.type('slowly');
    await desktop.run("const rate = document.querySelector('[aria-label=Rate]'); rate.value = 1; rate.dispatchEvent(new Event('input', { bubbles: true }))");
    await desktop.press('Alt+a', 'Control+Enter');
    await desktop.text('.log').toContain('Running');
    desktop.pressIn(WINDOW, 'ctrl+q');
    desktop.pressIn('Quit during a replay', 'Escape');
    const sentSoFar = site.received.length;
    await expect.poll(() => site.received.length).toBeGreaterThan(sentSoFar + 1);
    desktop.pressIn(WINDOW, 'ctrl+q');
    desktop.pressIn('Quit during a replay', 'Return');
    await expect.poll(() => desktop.isRunning()).toBe(false);

    await desktop.close();
    await desktop.open();
    await desktop.text('.env').toBe('prod');
    desktop.pressIn(WINDOW, 'ctrl+3');
    await desktop.text('.log').toContain('Running');
    expect(new Set(site.received).size).toBe(site.received.length);
  });

  test('takes a config file from the native dialog', async ({ site }) => {
    site.add('part', incident);
    const config = await site.configure();
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toContain('config file');
    await desktop.press('Tab', 'Tab', 'Tab', 'Tab', 'Enter', 'Tab', 'Enter');
    desktop.pressIn('Open a config file', 'ctrl+l');
    desktop.tool('xdotool', 'type', config);
    const pressEnter = () => {
      desktop.tool('xdotool', 'key', 'Return');
      return desktop.run("return document.querySelector('.env')?.textContent").catch(() => '');
    };
    // Once for the chooser, which takes it only after looking the name up, and once for the form.
    await expect.poll(pressEnter, { intervals: [1000] }).toBe('prod');
    expect(settingsOf(site)).toContain(config);
  });

  test('opens an S3 URL with a chosen profile', async ({ site }) => {
    const signatures = [];
    const port = await site.listen((request, response) => {
      signatures.push(request.headers.authorization);
      response.end('<ListBucketResult></ListBucketResult>');
    });
    const profile = `aws_access_key_id = oncall-key\naws_secret_access_key = dummy`;
    site.add('config', ['[profile oncall]', profile], '.aws');
    site.environment.AWS_ENDPOINT_URL = `http://127.0.0.1:${port}`;
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toContain('S3 URL');
    await desktop.press('Tab', 'Tab', 'Enter');
    await desktop.type('s3://bucket');
    await expect.poll(() => desktop.run("return document.querySelector('datalist option')?.value")).toBe('oncall');
    await desktop.press('Tab', 'Tab');
    await desktop.type('oncall');
    await desktop.press('Tab', 'Enter');
    await desktop.text('main').toContain('no dead tasks at all');
    expect(signatures[0]).toContain('Credential=oncall-key/');
  });

  test('opens a stream by its URL, and shows its password nowhere', { tag: '@services' }, async ({ site }) => {
    const rabbit = await Rabbit.start();
    await rabbit.declare('dead', 'stream');
    await rabbit.publish('dead', '{"order":1}');
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toContain('a broker or a queue');
    await desktop.press('Tab', 'Tab', 'Tab', 'Enter');
    await desktop.type(`${rabbit.url}?stream=dead\n`);
    await desktop.text('.total > b').toBe('1');
    await desktop.press('Control+o');
    await desktop.text('dialog').toContain('stream=dead');
    expect(await desktop.run('return document.body.innerHTML')).not.toContain('guest');
  });

  test("finds Sidekiq's dead set by a Redis URL", { tag: '@services' }, async ({ site }) => {
    const redis = emptyRedis(10);
    redis.ask('ZADD', 'dead', String(Date.now() / 1000), JSON.stringify({ jid: 'j-1', class: 'Mail', args: [], error_class: 'Net::OpenTimeout' }));
    const desktop = await Desktop.start(site);
    await desktop.open();
    await desktop.text('.welcome').toContain('Redis or PostgreSQL');
    await desktop.press('Tab', 'Tab', 'Tab', 'Enter');
    await desktop.type(`${redis.url}\n`);
    await desktop.text('.cell-list').toContain('Net::OpenTimeout');
    expect(redis.ask('ZCARD', 'dead')).toBe('1');
  });

  test('shows an alert as a notification', async ({ site }) => {
    const dead = (type, minutesAgo) => record(`${type}-${minutesAgo}`, new Date(Date.now() - minutesAgo * 60_000).toISOString(), { error_type: type });
    site.add('part', [dead('Known', 3000), dead('Known', 5)]);
    const desktop = await Desktop.start(site);
    await desktop.open('--config', await site.configure({ settings: '[triage]\nlook_every = "1s"' }));
    await desktop.text('.total > b').toBe('1');
    // Only what is new after the first look is alerted, so each try brings another pattern.
    let tries = 0;
    const notifications = () => {
      site.add(`new-${++tries}`, [dead(`Novel${'x'.repeat(tries)}`, 0)]);
      return desktop.notifications;
    };
    await expect.poll(notifications, { intervals: [2000] }).toMatch(/New pattern/);
  });

  test('listens on no port, and remembers its window', async ({ site }) => {
    site.add('part', incident);
    const desktop = await Desktop.start(site);
    const app = desktop.launch(join(site.folder, 'cell-1'));
    const window = desktop.pressIn(WINDOW, 'shift');
    await expect(() => expect(settingsOf(site)).toContain('cell-1')).toPass();
    const rows = ['tcp', 'tcp6'].flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n').map((row) => row.trim().split(/\s+/)));
    const listening = rows.filter((row) => row[3] === '0A').map((row) => `socket:[${row[9]}]`);
    const sockets = (pid) => readdirSync(`/proc/${pid}/fd`, { withFileTypes: true }).flatMap((entry) => {
      try {
        return readlinkSync(join(entry.parentPath, entry.name));
      } catch {
        return [];
      }
    });
    expect(listening).not.toEqual([]);
    expect(sockets(app.pid).filter((socket) => listening.includes(socket))).toEqual([]);

    desktop.tool('xdotool', 'windowsize', '--sync', window, '1000', '700');
    const exited = once(app, 'exit');
    desktop.pressIn(WINDOW, 'ctrl+q');
    expect(await exited).toEqual([0, null]);
    desktop.launch();
    await expect.poll(() => desktop.tool('xdotool', 'getwindowgeometry', desktop.pressIn(WINDOW, 'shift'))).toContain('Geometry: 1000x');
    desktop.pressIn(WINDOW, 'ctrl+q');
  });
});
