import { readFileSync } from 'node:fs';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

const dead = (type, minutesAgo, n = 0) => {
  const fields = { error_type: type, error_message: `No plan for tenant ${n % 3 ? 'acme' : 'globex'}` };
  return record(`${type}-${minutesAgo}-${n}`, new Date(Date.now() - minutesAgo * 60_000).toISOString(), fields);
};
const many = (count, type, minutesAgo) => Array.from({ length: count }, (_, n) => dead(type, minutesAgo, n));

test('a triage moves on after each action, and its notes reach the replay and the history', async ({ page, site, ui }) => {
  site.add('part', [...many(6, 'Steady', 5000), ...many(5, 'Noisy', 4000), ...many(4, 'Stale', 3000), ...many(3, 'Fresh', 30), dead('Ancient', 20_000)]);
  await page.goto(await site.start());
  await expect(ui.cursor).toContainText(/Fresh.*New/);
  await ui.press('g', 'r');
  await expect(ui.patterns.locator('.what b')).toHaveText(['Fresh', 'Steady', 'Noisy', 'Stale']);
  await expect(page.getByText('Watching since')).toBeVisible();
  await expect(page.getByRole('complementary')).toContainText(/for tenant name.*acme2globex1/);

  await ui.press('1');
  await expect(ui.patterns.last()).toContainText(/Fresh.*Acknowledged/);
  await expect(ui.cursor).toContainText('Steady');
  await ui.press('3');
  await expect(ui.dialog).toContainText('Resolve');
  await page.keyboard.type('fixed by <b>4.3.2</b>\n');
  await expect(ui.dialog).toContainText('Resolved, with 6 tasks left');
  await ui.press('r');
  await expect(ui.dialog).toContainText(/Notes.*Resolved by.*fixed by <b>4.3.2<\/b>/);
  await page.keyboard.type('plans are back');
  await ui.press('Control+Enter');
  await expect(ui.dialog).toBeHidden();
  await expect(ui.cursor).toContainText('Noisy');
  await ui.press('2');
  await expect(ui.dialog).toContainText('Mute');
  await page.keyboard.type('soon\n');
  await expect(ui.dialog.getByRole('alert')).toContainText('24h');
  await ui.dialog.getByLabel('For, or until').fill('2h');
  await ui.press('Enter');
  await expect(ui.patterns.locator('.what b')).toHaveText(['Stale', 'Fresh']);
  await expect(ui.cursor).toContainText('Stale');
  await ui.press('d');
  await expect(ui.dialog).toContainText('Dismiss 4 tasks in prod');
  await page.keyboard.type('obsolete');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.total).toHaveText('3');
  await expect.poll(() => site.received).toHaveLength(6);

  site.add('again', [dead('Steady', 0)]);
  await ui.press('.');
  await expect(ui.patterns.first()).toContainText(/Steady.*Regressed/);
  await ui.press('g', 'h');
  await expect(page.locator('.log tbody tr:not(.day) td > p:first-child > b')).toHaveText([/^Dismissal/, /^Muted until/, /^Replay/, /^Resolved/, /^Acknowledged/]);
  await expect(page.locator('.decision').nth(1)).toContainText('fixed by <b>4.3.2</b>');
});

test('one key each finds the spike, its value, its reasons, a summary and a file', async ({ page, site, ui }) => {
  site.add('part', incident);
  const logs = await site.listen((request, response) => response.end(request.url));
  await page.goto((await site.start({ settings: `[[links]]\nlabel = "Logs"\nurl = "http://127.0.0.1:${logs}/find/{id}"` })) + DAY);
  await expect(page.locator('.spike')).toHaveText('Spike · 42');
  await ui.press('m');
  await expect(ui.total).toHaveText('42');
  await expect(page.getByRole('group', { name: 'What stands out' })).toContainText(/Usual hour.*event = search.index_page95% vs 0%/);
  await ui.press('Shift+F');
  await expect(ui.total).toHaveText('40');

  await ui.press('Shift+W');
  await expect(ui.dialog).toContainText(/3000040.*means a timeout.*Application functionswriteBatch/);
  await ui.press('Escape', 'Shift+Y');
  await expect.poll(ui.clipboard).toMatch(/^## 40 dead tasks in `prod`[^]*SearchTimeoutError[^]*\(<http:.*died=/);

  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('spike-39');
  const download = page.waitForEvent('download');
  await ui.press('x', 'j', 'x', 'Shift+L');
  const lines = readFileSync(await (await download).path(), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).id).sort()).toEqual(['spike-38', 'spike-39']);
  await expect(ui.taskId).toHaveText('spike-38');
  const tab = page.context().waitForEvent('page');
  await ui.press('g', 'l');
  await expect((await tab).locator('body')).toHaveText('/find/spike-38');
});

test('one key merges lookalikes, and Why splits a pattern and corrects its class', async ({ page, site, ui }) => {
  const failing = (message, n) => record(`t-${message}-${n}`, '2026-12-01T10:00:00Z', { error_type: 'Refused', error_message: message });
  const names = ['acme', 'acme', 'acme', 'acme', 'acme', 'globex', 'initech'];
  site.add('part', [...names.map((name, n) => failing(`no price list for ${name}`, n)), ...[1, 2, 3, 4].map((n) => failing(`gateway code 7001${n % 2}`, n))]);
  await page.goto((await site.start()) + DAY);
  await expect(ui.cursor).toContainText('Like 2 others · differs in acme');
  await ui.press('5');
  await expect(ui.patterns).toHaveText([/Merged.*7/, /gateway code/]);
  await ui.press('6');
  await expect(ui.patterns).toHaveCount(4);

  await ui.press('j', 'Shift+W');
  await ui.dialog.getByRole('button', { name: 'Split by n' }).click();
  await expect(ui.patterns).toHaveCount(5);
  await ui.press('Home', 'Shift+W');
  await expect(ui.dialog).toContainText(/3 patterns are probably one: no price list for ‹any›acme5/);
  await ui.dialog.getByRole('button', { name: 'It is permanent' }).click();
  await expect(ui.cursor).toContainText(/permanent.*acme/);
  await ui.press('g', 'h');
  await expect(page.getByRole('main')).toContainText(/Classed as permanent by.*Split by.*Unmerged by.*Merged with 2 other patterns by/);
});
