import { readFileSync } from 'node:fs';
import { inRepository } from '../support/dlqx.js';
import { DAY, expect, incident, test } from '../support/fixtures.js';
import { CLIENT, ROLES, startIssuer } from '../support/issuer.js';
import { startNginx } from '../support/proxies.js';
import { freePort } from '../support/site.js';

/** The example host on `localhost`, and the server behind nginx on 127.0.0.1: two different sites to a browser. */
async function startPortal(site, { isAllowed = true } = {}) {
  const [hostPort, nginxPort] = [await freePort(), await freePort()];
  const portal = { url: `http://localhost:${hostPort}/`, explorer: `http://127.0.0.1:${nginxPort}/tools/dlq/`, user: 'operator', tokensGiven: 0 };
  const issuer = await startIssuer(site, portal.url);
  portal.issuer = issuer;
  const ancestors = isAllowed ? `frame_ancestors = ["${portal.url}"]` : '';
  const auth = `[auth.oidc]\nissuer = "${issuer.url}"\naudiences = ["${CLIENT.id}"]`;
  site.add('part', incident);
  await site.start({ settings: `[server]\nbase_path = "/tools/dlq"\n${ancestors}\n${auth}\n${ROLES}` });
  await startNginx(site, nginxPort, { stripsPrefix: false });

  const read = (name) => readFileSync(inRepository(`deploy/portal/${name}`), 'utf8');
  const html = read('index.html').replace('https://dlq.example.com/tools/dlq/', portal.explorer).replace('since=6h', DAY.slice(1));
  const answers = {
    '/': () => ['text/html', html],
    '/portal.js': () => ['text/javascript', read('portal.js')],
    '/token': () => ['text/plain', issuer.token(portal.user, 600 + portal.tokensGiven++)],
  };
  await site.listen((request, response) => {
    const [type, body] = answers[request.url]?.() ?? ['text/html', ''];
    response.writeHead(200, { 'content-type': type }).end(body);
  }, hostPort);
  return portal;
}

const tellFrame = (page, message) => page.evaluate((data) => frames[0].postMessage(data, '*'), message);

test('in a cross-site frame without cookies, an expired token is renewed under an open dialog', async ({ page, site, ui }) => {
  const portal = await startPortal(site);
  await page.goto(portal.url);
  const frame = page.frameLocator('iframe');
  await expect(frame.locator('.total > b')).toHaveText('40');
  await expect(frame.getByRole('banner')).toContainText(/prod.*cell-1.*UTC/);
  await expect(frame.locator('.actor')).toBeHidden();

  await frame.getByRole('grid').press('r');
  await expect(frame.getByRole('dialog')).toContainText('Replay 40 tasks in prod');
  await page.keyboard.type('typed before the token ran out');
  await tellFrame(page, { type: 'dlqx:token', token: portal.issuer.token('operator', -120) });
  const refused = page.waitForResponse((response) => response.status() === 401);
  await expect(frame.getByLabel('Reason')).toHaveValue('typed before the token ran out');
  await ui.press('Control+Enter');
  await refused;
  await expect(frame.locator('.log')).toContainText(/operator@example.test.*typed before the token ran out.*Finished/);
  expect([portal.tokensGiven, site.received.length, await page.context().cookies()]).toEqual([2, 40, []]);
});

test("another user's token never acts under the earlier user's name", async ({ page, site }) => {
  const portal = await startPortal(site);
  await page.goto(portal.url);
  const frame = page.frameLocator('iframe');
  await expect(frame.locator('.total > b')).toHaveText('40');
  await frame.getByRole('grid').press('r');
  await expect(frame.getByRole('dialog')).toContainText('under operator@example.test');
  portal.user = 'admin';
  await tellFrame(page, { type: 'dlqx:token', token: portal.issuer.token('admin') });
  await expect(frame.getByRole('dialog')).toBeHidden();
  await expect(frame.locator('.total > b')).toHaveText('40');
  await frame.getByRole('grid').press('r');
  await expect(frame.getByRole('dialog')).toContainText('under admin@example.test');

  const headers = { authorization: `Bearer ${portal.issuer.token('admin')}`, 'dlqx-expected-actor': 'operator%40example.test' };
  const refused = await page.request.post(`${portal.explorer}api/v1/replays`, { headers, data: {} });
  expect([refused.status(), (await refused.json()).message]).toEqual([409, expect.stringContaining('admin@example.test is signed in now')]);
});

test('a token that comes after the page has stopped waiting brings the view back', async ({ page, site }) => {
  const portal = await startPortal(site);
  await page.goto(portal.url);
  const frame = page.frameLocator('iframe');
  await expect(frame.locator('.total > b')).toHaveText('40');
  await page.route('**/token', () => {});
  await tellFrame(page, { type: 'dlqx:token', token: portal.issuer.token('operator', -120) });
  await frame.getByRole('grid').press('.');
  await expect(frame.getByRole('alert')).toContainText('has expired');
  await tellFrame(page, { type: 'dlqx:token', token: portal.issuer.token('operator') });
  await expect(frame.locator('.total > b')).toHaveText('40');
});

test('the host sets the theme, and its address follows the view and restores it', async ({ page, site }) => {
  const portal = await startPortal(site);
  await page.goto(portal.url);
  const frame = page.frameLocator('iframe');
  await expect(frame.locator('html')).toHaveAttribute('data-theme', 'light');
  await page.getByLabel('Dark').check();
  await expect(frame.locator('html')).toHaveAttribute('data-theme', 'dark');

  await frame.getByRole('row', { name: 'SearchTimeoutError' }).click();
  await expect(page).toHaveURL(/#tasks\?.*pattern=/);
  await page.reload();
  await expect(frame.locator('.detail h2')).toHaveText('spike-39');
  await page.evaluate((view) => (location.hash = view), `${DAY}&workspace_id=ws_2`);
  await expect(frame.locator('.total > b')).toHaveText('36');
  await expect(frame.locator('body')).toHaveClass('embedded');
});

test('messages from anyone but the host are ignored', async ({ page, site }) => {
  const portal = await startPortal(site);
  await page.goto(portal.url);
  const frame = page.frameLocator('iframe');
  await expect(frame.locator('.total > b')).toHaveText('40');

  // A sibling frame, first on another origin and then on the host's own.
  for (const origin of [portal.url.replace('localhost', '127.0.0.1'), portal.url]) {
    const loaded = page.waitForEvent('framenavigated', (sibling) => sibling.url() === `${origin}blank`);
    await page.evaluate((src) => document.body.append(Object.assign(document.createElement('iframe'), { src })), `${origin}blank`);
    await (await loaded).evaluate(() => parent.frames[0].postMessage({ type: 'dlqx:theme', theme: 'dark' }, '*'));
  }
  await tellFrame(page, { type: 'dlqx:location', location: 'history' });
  const explorer = page.locator('iframe').first().contentFrame();
  await expect(explorer.locator('.log')).toBeVisible();
  await expect(explorer.locator('html')).toHaveAttribute('data-theme', 'light');
});

test('by default no other page may frame it', async ({ context, site }) => {
  const portal = await startPortal(site, { isAllowed: false });
  // A page of its own, since the usual one counts a breach of the policy as a failure.
  const page = await context.newPage();
  const blocked = page.waitForEvent('requestfailed');
  await page.goto(portal.url);
  expect((await blocked).failure().errorText).toContain('BLOCKED_BY_RESPONSE');
});

for (const stripsPrefix of [false, true]) {
  test(`behind nginx under a sub-path, a deep link loads and reloads: prefix stripped ${stripsPrefix}`, async ({ page, site, ui }) => {
    const port = await freePort();
    site.add('part', incident);
    await site.start({ settings: '[server]\nbase_path = "/tools/dlq"' });
    await startNginx(site, port, { stripsPrefix });
    await page.goto(`http://127.0.0.1:${port}/tools/dlq${DAY}`);
    await expect(ui.total).toHaveText('184');
    await ui.press('Enter');
    await expect(page).toHaveURL(/\/tools\/dlq\/tasks\?/);
    await page.reload();
    await expect(ui.taskId).toHaveText('calm-143');
  });
}
