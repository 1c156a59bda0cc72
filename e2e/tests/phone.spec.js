import { expectAccessible } from '../support/accessibility.js';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

test.use({ viewport: { width: 390, height: 780 }, hasTouch: true });

test('by touch, from the overview to a task, a replay and its pause', async ({ page, site, ui }) => {
  site.add('part', incident);
  site.add('part', [record('today', new Date().toISOString())], 'cell-2');
  const url = await site.start({ cells: ['cell-1', 'cell-2'] });
  await page.goto(url);
  await expect(page.getByRole('row', { name: 'cell-2' }).getByText('ValidationError')).toBeInViewport();
  await expectAccessible(page);

  await page.goto(url + DAY);
  await expect(ui.total).toHaveText('184');
  await expectAccessible(page);
  await page.getByRole('row', { name: 'SearchTimeoutError' }).tap();
  await expect(page.getByRole('listbox', { name: 'Stack trace' })).toContainText('writeBatch');
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Replay pattern' }).tap();
  await page.getByLabel('Reason').fill('search is back');
  await page.getByLabel('Jitter', { exact: true }).fill('1h');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Replay 40 tasks' }).tap();
  await expect(page.getByRole('button', { name: 'Pause' })).toBeInViewport({ ratio: 1 });
  await page.getByRole('button', { name: 'Pause' }).tap();
  await expect(ui.cursor).toContainText('Paused');
  await expectAccessible(page);
});
