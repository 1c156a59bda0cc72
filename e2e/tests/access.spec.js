import { DAY, expect, incident, record, test } from '../support/fixtures.js';
import { ROLES, signIn, startIssuer, startTeamServer } from '../support/issuer.js';
import { startOauth2Proxy } from '../support/proxies.js';
import { freePort } from '../support/site.js';

test('a deep link leads through sign-in and back, and the history names who signed in', async ({ page, site, ui }) => {
  site.add('part', incident);
  const { url } = await startTeamServer(site);
  await page.goto(`${url}tasks${DAY}&event_prefix=search.`);
  await signIn(page, 'operator');
  await expect(ui.total).toHaveText('40');
  await expect(ui.taskId).toHaveText('spike-39');
  expect(await page.evaluate(() => document.cookie)).toBe('');

  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 1 task in prod');
  await page.keyboard.type('fixed');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('by operator@example.test');

  await ui.press('Control+k');
  await page.keyboard.type('sign out');
  await ui.press('Enter');
  await expect(page.getByRole('button', { name: 'Sign in' })).toBeVisible();
  expect((await page.request.get(`${url}api/v1/setup`)).status()).toBe(401);
});

test("the issuer's answer is good only in the browser that asked, and leads nowhere else", async ({ page, site, playwright }) => {
  const { url } = await startTeamServer(site);
  await page.goto(`${url}auth/login?next=//example.test/`);
  const callback = page.waitForResponse(/auth\/callback/);
  await signIn(page, 'viewer');
  expect((await callback).headers().location).toBe(`${url}//example.test/`);

  const stranger = await playwright.request.newContext();
  expect((await stranger.get((await callback).url())).status()).toBe(401);
});

test('a viewer sees masked values and can neither reveal nor replay; an admin can reveal', async ({ page, site, ui }) => {
  site.add('part', [record('t-1', '2026-12-01T10:00:00Z', {}, '{"email":"someone@mail.test"}')]);
  const { url } = await startTeamServer(site, '[masking]\nfields = ["email"]');
  await page.goto(`${url}tasks${DAY}`);
  await signIn(page, 'viewer');
  await expect(page.getByRole('tree')).toContainText('email: "••••"');
  await expect(page.getByRole('button', { name: /Replay|Dismiss|Reveal/ })).toHaveCount(0);
  await ui.press('r');
  await expect(page.getByText('needs the operator role')).toBeVisible();
  await ui.press('v');
  await expect(page.getByText('needs the admin role')).toBeVisible();
  await expect(page.getByRole('tree')).toContainText('email: "••••"');

  await page.context().clearCookies();
  await page.reload();
  await signIn(page, 'admin');
  await expect(page.getByRole('tree')).toContainText('email: "••••"');
  await ui.press('v');
  await expect(page.getByRole('tree')).toContainText('someone@mail.test');
});

test('behind oauth2-proxy its user and groups count, and forged ones do not', { tag: '@services' }, async ({ page, site, ui }) => {
  site.add('part', incident);
  const port = await freePort();
  const issuer = await startIssuer(site, `http://127.0.0.1:${port}/oauth2/callback`);
  await site.start({ settings: `[auth.proxy]\naddresses = ["127.0.0.1"]\n${ROLES}` });
  await startOauth2Proxy(site, port, issuer);
  await page.setExtraHTTPHeaders({ 'X-Forwarded-Email': 'admin@example.test', 'X-Forwarded-Groups': 'admins' });
  await page.goto(`http://127.0.0.1:${port}/${DAY}`);
  await signIn(page, 'viewer');
  await expect(ui.total).toHaveText('184');
  await expect(page.getByRole('contentinfo')).toContainText('viewer@example.test · viewer');
});

test('whoever cancels at the issuer can try again, and whoever has no role can sign out', async ({ page, site }) => {
  const { url } = await startTeamServer(site);
  await page.goto(url);
  await page.getByRole('link', { name: 'Cancel' }).click();
  await expect(page.getByRole('main')).toContainText(/You are not signed in\s*The issuer refused/);
  await page.getByRole('link', { name: 'Sign in again' }).click();
  await signIn(page, 'stranger');
  await expect(page.getByRole('main')).toContainText('stranger@example.test has no role here');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await expect(page.getByRole('button', { name: 'Sign in' })).toBeVisible();
});

test('a note outlasts an expired sign-in', async ({ context, page, site, ui }) => {
  site.add('part', incident);
  const { url } = await startTeamServer(site);
  await page.goto(url + DAY);
  await signIn(page, 'operator');
  await expect(ui.total).toHaveText('184');
  await ui.press('4');
  await ui.dialog.getByRole('textbox').fill('asked the search team');
  await context.clearCookies({ name: 'dlqx_session' });
  await ui.press('Enter');
  const tab = context.waitForEvent('page');
  await ui.dialog.getByRole('button', { name: 'Sign in' }).click();
  await expect((await tab).locator('.total > b')).toHaveText('184');
  await ui.dialog.getByRole('textbox').press('Enter');
  await expect(ui.cursor).toContainText('1 note');
});
