import { readFileSync, writeFileSync } from 'node:fs';
import { expectAccessible } from '../support/accessibility.js';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

const HOSTILE = `<img src=x onerror="throw 'ran'">'; DROP TABLE x;=1+1\n\u001b[31m`;

// The last is a window of 1280 by 720 at 200% zoom.
for (const [colorScheme, width, height] of [['dark', 1920, 1080], ['light', 1440, 800], ['light', 800, 800], ['dark', 640, 360]]) {
  test(`every screen passes axe and fits: ${colorScheme}, ${width} px`, async ({ page, site, ui }) => {
    site.add('part', [...incident, 'broken']);
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height });
    await page.goto((await site.start()) + DAY);
    await expect(ui.total).toHaveText('184');
    await ui.press('b', 'Enter');
    await expect(ui.total).toHaveText('42');
    await expectAccessible(page);
    for (const key of ['?', 'Control+k', 'c', 't', '!', 'h', 'd', 'Shift+W', '2']) {
      await ui.press(key);
      await expect(ui.dialog).toBeVisible();
      await expectAccessible(page);
      await ui.press('Escape');
    }

    await ui.press('Enter');
    await expect(ui.taskId).toHaveText('spike-39');
    await ui.press('x', 'j');
    await expect(ui.cursor).toBeInViewport();
    await expectAccessible(page);
    await ui.press('r');
    await expect(ui.dialog).toContainText('Replay 1 task in prod');
    await expectAccessible(page);
    await page.keyboard.type('fixed');
    await ui.press('Control+Enter');
    await expect(ui.cursor).toContainText('Finished');
    await expectAccessible(page);
    await ui.press('Enter');
    await expect(ui.dialog).toContainText('spike-39');
    await expectAccessible(page);
    site.add('today', [record('today', new Date().toISOString())]);
    await ui.press('Escape', 'g', 'r');
    await expect(ui.cursor).toContainText('New');
    await expectAccessible(page);
    await ui.press('g', 'o');
    await expect(page.locator('.cell-list tbody tr')).toHaveCount(2);
    await ui.press('j');
    await expectAccessible(page);
  });
}

test('hostile text stays text on every screen', async ({ page, site, ui }) => {
  const fields = ['event', 'task_group', 'workspace_id', 'actor', 'error_type', 'error_message', 'stack', HOSTILE];
  const task = Object.fromEntries(fields.map((field) => [field, HOSTILE]));
  site.add('<img src=x>', [record(HOSTILE, '2026-12-01T10:00:00Z', task, JSON.stringify({ [HOSTILE]: HOSTILE })), HOSTILE]);
  await page.goto(`${await site.start()}${DAY}&text=${encodeURIComponent(HOSTILE)}`);
  const expectOnlyText = async (region) => {
    await expect(region).toContainText('<img src=x onerror');
    await expect(page.locator('img')).toHaveCount(0);
  };
  await expectOnlyText(ui.patterns);
  await ui.press('!');
  await expectOnlyText(ui.dialog);
  await ui.press('Escape', 'Enter');
  await expectOnlyText(page.getByRole('tree'));
  await ui.press('r');
  await expectOnlyText(ui.dialog);
  await page.keyboard.insertText(HOSTILE);
  await ui.press('Control+Enter');
  await expectOnlyText(page.locator('.why'));
  await expect.poll(() => site.received).toEqual([HOSTILE]);
});

test('very long names leave the tabs and the button that confirms in view', async ({ page, site, ui }) => {
  const long = 'VeryLongName'.repeat(15);
  const fields = ['event', 'task_group', 'workspace_id', 'actor', 'error_type', 'error_message', long];
  site.add(long, [record(long, '2026-12-01T10:00:00Z', Object.fromEntries(fields.map((field) => [field, long])), `{"${long}":"${long}"}`)], long);
  const config = await site.configure({ cells: [long] });
  writeFileSync(config, readFileSync(config, 'utf8').replace('"prod"', `"${long}"`));
  await page.setViewportSize({ width: 800, height: 600 });
  await page.goto((await site.run(['serve', '--config', config])) + DAY);
  await ui.patterns.waitFor();
  await expect(page.getByRole('button', { name: 'History' })).toBeInViewport({ ratio: 1 });
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText(long);
  await expectAccessible(page);
  await ui.press('r');
  await expect(ui.dialog.getByRole('button', { name: 'Replay 1 task' })).toBeInViewport({ ratio: 1 });
  await page.keyboard.insertText(long);
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  await expectAccessible(page);
});

test("the histogram's series differ in hue, and a large selection's buttons stay in the list", async ({ page, site, ui }) => {
  const types = ['TimeoutError', 'ReadTimeout', 'WriteTimeout', 'LockTimeout'];
  site.add('part', Array.from({ length: 3512 }, (_, n) => record(`t-${n}`, '2026-12-01T10:00:00Z', { error_type: types[n % 4] })));
  await page.goto((await site.start()) + DAY);
  await expect(page.locator('.legend i')).toHaveCount(4);
  const colours = await page.locator('.legend i').evaluateAll((marks) => marks.map((mark) => getComputedStyle(mark).backgroundColor));
  // Shades of one hue rank red, green and blue alike.
  const ranking = (colour) => [0, 1, 2].sort((a, b) => colour.match(/\d+/g)[a] - colour.match(/\d+/g)[b]).join();
  expect(new Set(colours.map(ranking)).size).toBe(4);

  await ui.press('g', 't', 'a');
  await expect(page.locator('.bulk')).toContainText('3,512 selected');
  expect(await page.locator('.bulk').evaluate((bar) => bar.scrollWidth <= bar.clientWidth)).toBe(true);
});
