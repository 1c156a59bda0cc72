import { DAY, expect as quickly, incident, spikePayload, test } from '../support/fixtures.js';
import { createTable, trinoSource } from '../support/trino.js';

const expect = quickly.configure({ timeout: 60_000 });
test.describe.configure({ timeout: 240_000 });

function file(site) {
  const byHour = (line) => `dt=2026-12-01/hour=${JSON.parse(line).dead_at.slice(11, 13)}/part`;
  for (const object of new Set(incident.map(byHour))) site.add(object, incident.filter((line) => byHour(line) === object));
}

test('from the spike to the history, on Trino', { tag: '@services' }, async ({ page, site, ui }) => {
  file(site);
  const config = await site.configure({ source: trinoSource() });
  await createTable(config, 'cell-1');
  await page.goto((await site.run(['serve', '--config', config])) + DAY);
  await expect(ui.total).toHaveText('184');
  await expect(page.locator('footer')).toContainText(/184 records, 1 SQL scan of [\d.]+ KB, about \$0\.0001.*Auto-refresh off/);

  await ui.press('b', 'Enter');
  await expect(ui.cursor).toContainText('SearchTimeoutError');
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('spike-39');
  await expect(page.locator('footer')).toContainText('no new SQL scan');
  await expect(page.getByRole('listbox', { name: 'Stack trace' })).toContainText('writeBatch');
  await ui.press('a', 'r');
  await expect(ui.dialog).toContainText('Replay 40 tasks in prod');
  await page.keyboard.type('Search is back');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  expect(site.bodies.sort()).toEqual(Array.from({ length: 40 }, (_, n) => spikePayload(n)).sort());
  await ui.press('Shift+I');
  await expect(ui.tasks.first()).toContainText('Replayed R-1');
});

test('a cell shows while another is slow, and stays when that one fails', { tag: '@services' }, async ({ page, site, ui }) => {
  file(site);
  const waiting = [];
  const port = await site.listen((_, response) => waiting.push(response));
  const config = await site.configure({ cells: ['cell-1', 'far'], source: trinoSource({ far: `http://127.0.0.1:${port}` }) });
  await createTable(config, 'cell-1');
  await page.goto(`${await site.run(['serve', '--config', config])}${DAY}&cells=cell-1,far`);
  await expect(page.locator('.patterns .cursor')).toContainText('ValidationError');
  await expect(page.locator('.narrow')).toContainText(/Partial.*So far only cell-1/);

  waiting.forEach((response) => response.writeHead(403).end('Not from here'));
  await expect(ui.total).toHaveText('184');
  await ui.press('!');
  await expect(ui.dialog).toContainText('403 Forbidden: Not from here');
});
