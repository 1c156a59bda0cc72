// What is shown is what is acted on, however the answers are timed.
import { readFileSync } from 'node:fs';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();
const many = (count, type, minutesAgo) =>
  Array.from({ length: count }, (_, n) => record(`${type}-${n}`, ago(minutesAgo), { error_type: type, error_message: 'failed' }));

test('after an auto-refresh, all that is selected is what is exported and replayed', async ({ page, site, ui }) => {
  site.add('part', many(3, 'Early', 60));
  await page.clock.install();
  await page.goto(`${await site.start()}tasks`);
  await expect(ui.total).toHaveText('3');
  await ui.press('Shift+A');
  site.add('more', many(2, 'Late', 0));
  await expect.poll(() => page.clock.runFor(10_000).then(() => ui.total.textContent())).toBe('5');
  await ui.press('a');
  await expect(page.locator('.bulk')).toContainText('5 selected');
  site.add('after', [record('later', await page.evaluate(() => new Date(Date.now() + 1000).toISOString()))]);
  await page.clock.runFor(20_000);

  const download = page.waitForEvent('download');
  await ui.press('Shift+L');
  expect(readFileSync(await (await download).path(), 'utf8').trim().split('\n')).toHaveLength(5);
  await expect(page.locator('.bulk')).toContainText('5 selected');
  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 5 tasks');
});

test('an id, a record and a link that are copied at once are those of the new row', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto(`${await site.start()}tasks${DAY}`);
  await expect(ui.taskId).toHaveText('calm-143');
  await page.route('**/api/v1/task', (route) => setTimeout(() => route.continue().catch(() => {}), 300));
  await ui.press('j', 'i');
  await expect.poll(ui.clipboard).toBe('calm-142');
  await ui.press('j', 'y');
  await expect.poll(ui.clipboard).toContain('"id":"calm-141"');
  await ui.press('j', 'l');
  await expect.poll(ui.clipboard).toContain('task=');
  await page.goto(await ui.clipboard());
  await expect(ui.taskId).toHaveText('calm-140');
});

test("a triage's panel shows the row that the keys act on, and a refusal leaves the cursor there", async ({ page, site, ui }) => {
  site.add('part', [...many(3, 'First', 60), ...many(2, 'Second', 60)]);
  await page.clock.install();
  await page.goto(`${await site.start()}triage`);
  await expect(ui.total).toHaveText('5');
  await ui.press('Shift+A');
  site.add('more', many(9, 'Newcomer', 0));
  await expect.poll(() => page.clock.runFor(10_000).then(() => ui.total.textContent())).toBe('14');
  await expect(ui.cursor).toContainText('First');
  await expect(page.getByRole('complementary')).toContainText('First');

  await page.route('**/triage/entries', (route) => route.fulfill({ status: 502, json: { kind: 'unavailable', message: 'The journal is full.' } }));
  await ui.press('1');
  await expect(page.getByText('The journal is full.')).toBeVisible();
  await expect(ui.cursor).toContainText('First');
});

test('a replay that gets nothing through says so, counts what is in flight, and its tasks follow it', async ({ page, site, ui }) => {
  site.add('part', incident);
  const release = site.holdAnswers();
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 144 tasks');
  await page.keyboard.type('fixed');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText(/Running.*Nothing has got through for/);
  await ui.press('Shift+S');
  await expect(ui.cursor).toContainText(/Paused.*0 of 144.*\d+ in flight, which may still arrive/);

  await ui.press('Control+.');
  await expect(ui.cursor).toContainText('Running');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('button', { name: /not sent yet/i })).toContainText('144');
  release();
  await expect(ui.dialog.getByRole('list', { name: 'Events' }).locator('b')).toHaveText([/^confirmed by/, /^caution/, /^Paused by/, /^Resumed by/, 'Finished']);
  await expect(ui.dialog.getByRole('button', { name: /not sent yet/i })).toBeHidden();
});

for (const hasArrived of [true, false]) {
  test(`a confirmation without an answer is looked up: it arrived ${hasArrived}`, async ({ page, site, ui }) => {
    site.add('part', incident);
    await page.goto(`${await site.start()}tasks${DAY}`);
    await expect(ui.taskId).toHaveText('calm-143');
    const loseIt = (route) => Promise.resolve(hasArrived && route.fetch()).then(() => route.abort());
    await page.route('**/api/v1/replays', loseIt, { times: 1 });
    await ui.press('r');
    await expect(ui.dialog).toContainText('Replay 1 task in');
    await page.keyboard.type('fixed');
    await ui.press('Alt+a', 'Control+Enter');
    await expect(ui.dialog.getByRole('alert')).toContainText('it may have started');
    await expect(page.locator('body')).toContainText(hasArrived ? /Replay R-1.*Finished/ : 'The history does not show it');
    expect(site.received).toHaveLength(Number(hasArrived));
  });
}
