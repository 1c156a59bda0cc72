// No screen is a dead end, by keyboard or by mouse.
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

test('old data leads to its nearest day, says that there is more, and shows it all', async ({ page, site, ui }) => {
  site.add('dt=2024-01-05/part', [record('oldest', '2024-01-05T10:00:00Z')]);
  site.add('dt=2024-03-01/part', [record('a', '2024-03-01T10:00:00Z'), record('b', '2024-03-01T23:00:00Z')]);
  await page.goto(await site.start());
  await page.getByRole('button', { name: 'Go there' }).click();
  await expect(ui.total).toHaveText('2');
  await expect(page.getByRole('note')).toContainText('There are dead tasks in 5 Jan 2024');
  await page.getByRole('button', { name: 'Show all' }).click();
  await expect(ui.total).toHaveText('3');
  await page.getByRole('button', { name: 'Zoom out' }).waitFor();
  await ui.press('Escape');
  await expect(ui.total).toHaveText('2');
  await ui.press('t');
  await page.getByRole('button', { name: 'All data' }).click();
  await expect(ui.total).toHaveText('3');
});

test('a triage is done by mouse, lists what is muted, and gives the investigation back', async ({ page, site, ui }) => {
  site.add('part', ['Loud', 'Loud', 'Quiet'].map((type, n) => record(`t-${n}`, ago(30), { error_type: type, event: type })));
  await page.goto(`${await site.start()}?since=2h&event_prefix=Loud`);
  await expect(ui.total).toHaveText('2');
  await ui.press('g', 'r');
  await expect(ui.total).toHaveText('3');
  await ui.patterns.last().click();
  await expect(page.getByRole('complementary')).toContainText('Quiet');
  await page.getByRole('button', { name: 'Mute', exact: true }).click();
  await ui.dialog.getByLabel('For, or until').fill('0h');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('in the future');
  await ui.dialog.getByLabel('For, or until').fill('1h');
  await ui.press('Enter');
  await expect(ui.patterns).toHaveText([/Loud/]);

  await page.getByRole('button', { name: 'Muted and resolved' }).click();
  await expect(ui.patterns).toHaveText([/Quiet.*Muted/]);
  await page.getByRole('button', { name: 'Reopen' }).click();
  await expect(page.getByText('No pattern is muted or resolved')).toBeVisible();
  await ui.press('Shift+U');
  await expect(ui.patterns).toHaveCount(2);
  await ui.press('g', 'i');
  await expect(page).toHaveURL(/since=2h&event_prefix=Loud$/);
});

test("the mouse resizes a selection, closes dialogs, and reaches every export in a narrow window", async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.setViewportSize({ width: 1000, height: 800 });
  await page.goto(`${await site.start()}${DAY}&died=2026-12-01T12:00:00Z..2026-12-01T14:00:00Z`);
  await expect(ui.total).toHaveText('12');
  const { x, y, width, height } = await page.locator('.brush').boundingBox();
  await page.mouse.move(x + width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + 2 * width - 2, y + height / 2, { steps: 4 });
  await page.mouse.up();
  await expect(ui.chips).toHaveText([/12:00 – 16:00/]);

  for (const key of ['t', 'Control+k']) {
    await ui.press(key);
    await ui.dialog.getByRole('button', { name: 'Close' }).click();
    await expect(ui.dialog).toBeHidden();
    await ui.press(key);
    await expect(ui.dialog).toBeVisible();
    await page.mouse.click(5, 790);
    await expect(ui.dialog).toBeHidden();
  }
  await page.getByRole('button', { name: 'Export' }).click();
  await page.getByRole('button', { name: 'Copy an incident summary' }).click();
  await expect.poll(ui.clipboard).toContain('## 64 dead tasks');
  const download = page.waitForEvent('download');
  await page.getByRole('button', { name: 'Export' }).click();
  await page.getByRole('button', { name: 'as CSV' }).click();
  expect((await download).suggestedFilename()).toBe('tasks.csv');
});

test('an unknown environment, an empty export and an empty dismissal each say what is wrong', async ({ page, site, ui }) => {
  site.add('part', incident);
  const url = await site.run(['serve', '--no-browser', '--config', await site.configure()]);
  await page.goto(`${url}?env=staging`);
  await expect(page.getByRole('main')).toContainText(/There is no environment “staging”.*Choose from: prod/);

  for (const view of [`tasks${DAY}&text=absent`, 'history']) {
    await page.goto(url + view);
    await expect(page.getByText(/No task passes|Nothing has been replayed/)).toBeVisible();
    await ui.press('Shift+X');
    await expect(page.getByText('There is nothing to export')).toBeVisible();
  }

  await page.goto(`${url}tasks${DAY}`);
  await expect(ui.tasks.first()).toContainText(/calm-143.*notify.mention · ValidationError/);
  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 1 task in');
  await page.keyboard.type('fixed');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  await ui.press('g', 't', 'd');
  await expect(ui.dialog).toContainText('Dismiss 0 tasks');
  await ui.press('Control+Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('Only one that is open or died again');
});
