import { DAY, expect, incident, record, spikePayload, test } from '../support/fixtures.js';

test('Back, reload and a copied link all restore the view', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('w');
  await page.keyboard.type('ws_1');
  await ui.press('Enter');
  await expect(ui.total).toHaveText('76');
  await ui.press('j', 'Enter');
  await expect(ui.taskId).toHaveText('calm-141');
  await ui.press('j', 'j');
  await expect(page).toHaveURL(/task=/);
  await expect(ui.taskId).toHaveText('calm-133');
  await expect.poll(() => ui.press('l').then(ui.clipboard)).toBe(page.url());

  await page.reload();
  await expect(ui.cursor).toContainText('calm-133');
  await expect(ui.chips).toContainText(['ws_1', 'ValidationError']);
  await expect(page.getByLabel('Workspace', { exact: true })).toHaveValue('ws_1');
  await page.goBack();
  await expect(ui.total).toHaveText('76');
  await page.goBack();
  await expect(ui.total).toHaveText('184');
  await expect(page.getByLabel('Workspace', { exact: true })).toHaveValue('');
});

test('the brush moves, resizes and zooms by keyboard, and drags by mouse', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('b', 'ArrowRight', 'Shift+ArrowRight', 'Enter');
  await expect(ui.chips).toHaveText([/14:10 – 14:40\s*23/]);
  await ui.press('b', 'ArrowLeft', 'Escape', 'z');
  await expect(page.getByRole('banner')).toContainText(/1 Dec (2026 )?14:10 – 14:40/);
  await expect(ui.chips).toHaveCount(0);
  await expect(ui.total).toHaveText('23');

  await ui.press('Escape');
  await expect(ui.total).toHaveText('184');
  const plot = await page.getByRole('application').boundingBox();
  await page.mouse.move(plot.x + 1, plot.y + 20);
  await page.mouse.down();
  await page.mouse.move(plot.x + plot.width / 2 - 2, plot.y + 20);
  await page.mouse.up();
  await expect(ui.chips).toHaveText([/00:00 – 12:00\s*72/]);
});

test('facets and payload values include and exclude', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('f', 'j', '-');
  await expect(ui.chips).toHaveText([/class is not\s*transient\s*144/]);
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('calm-143');
  await ui.press('p', 'Enter');
  await expect(ui.chips.last()).toHaveText(/payload.size is\s*1\s*72/);
  await ui.chips.first().getByRole('button').click();
  await expect(ui.chips).toHaveCount(2);
  await ui.press('Escape', 'Escape');
  await expect(ui.patterns).toHaveCount(2);
});

test('a payload is the same text in search, view and copy', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto(`${await site.start()}tasks${DAY}`);
  await expect(ui.taskId).toHaveText('calm-143');
  await ui.press('/');
  await page.keyboard.type('"p":1.10,"n":7,');
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('spike-7');
  await ui.press('y');
  await expect.poll(ui.clipboard).toBe(incident[144 + 7]);
  await ui.press('p', 'j', 'y');
  await expect.poll(ui.clipboard).toBe('18446744073709551615');
  await ui.press('Escape', 'Shift+P');
  await expect(page.locator('#pane-payload')).toHaveText(spikePayload(7));
  await ui.press('Shift+P', 'o');
  await expect(page.locator('#pane-stack')).toContainText('listOnTimeout');
});

test('the palette runs commands, and the help lists them', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('?');
  await expect(ui.dialog).toContainText('Go to the history');
  await ui.press('Escape', 'Control+k');
  await page.keyboard.type('replay every');
  await ui.press('Enter');
  await expect(ui.dialog).toContainText('Replay 184 tasks');
  await ui.press('Escape', 'Control+k');
  await page.keyboard.type('history');
  await ui.press('Enter');
  await expect(page.getByRole('main')).toContainText('Nothing has been replayed yet');
});

test('cells and the time range are chosen by keyboard', async ({ page, site, ui }) => {
  site.add('part', incident);
  site.add('part', [record('other', '2026-12-01T10:00:00Z')], 'cell-2');
  await page.goto((await site.start({ cells: ['cell-1', 'cell-2'] })) + DAY);
  await expect(ui.total).toHaveText('185');
  await ui.press('c', 'j', 'x', 'Enter');
  await expect(ui.total).toHaveText('1');

  await ui.press('t');
  await page.getByLabel('From', { exact: true }).fill('2026-12-03');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('reversed');
  await page.getByLabel('To', { exact: true }).fill('2026-12-04 12:00');
  await ui.press('Enter');
  await expect(page.getByRole('main')).toContainText('The nearest are around 1 Dec 2026 10:00 UTC');
  await ui.press('n');
  await expect(ui.total).toHaveText('1');
});

test('a long list keeps few rows in the page and loads more as the cursor goes', async ({ page, site, ui }) => {
  site.add('part', Array.from({ length: 3000 }, (_, n) => record(`t-${n}`, 1796119200 + n)));
  await page.goto(`${await site.start()}tasks${DAY}`);
  await expect(ui.taskId).toHaveText('t-2999');
  await expect.poll(() => ui.press('End').then(() => ui.taskId.textContent()), { intervals: [100] }).toBe('t-0');
  await expect(ui.cursor).toBeInViewport();
  expect(await ui.tasks.count()).toBeLessThan(60);

  await expect(page).toHaveURL(/task=cell-1:0:/);
  await page.reload();
  await expect(ui.cursor).toContainText('t-0');
  await expect(ui.cursor).toBeInViewport();
});
