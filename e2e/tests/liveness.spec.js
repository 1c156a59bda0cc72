import { startBucket } from '../support/bucket.js';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

/** Holds back the summaries whose request contains `text`, until the returned function is called. */
async function holdSummaries(page, text) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const held = [];
  await page.route('**/api/v1/counts', (route) => {
    if (!route.request().postData().includes(text)) return route.continue();
    held.push(released.then(async () => route.fulfill({ response: await route.fetch() })).catch(() => {}));
  });
  return () => {
    release();
    return Promise.all(held);
  };
}

test('a late answer never replaces a newer one, and the page stays live meanwhile', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  const release = await holdSummaries(page, 'timed');
  await ui.press('/');
  await page.keyboard.type('timed');
  await ui.press('Enter', 'Shift+D');
  await expect(page.getByRole('progressbar')).toBeVisible();
  await expect(page.locator('html')).toHaveAttribute('data-theme', 'dark');

  await ui.press('/');
  await page.keyboard.type('invalid');
  await expect(ui.total).toHaveText('144');
  await release();
  await ui.press('Enter', '?');
  await expect(ui.dialog).toBeVisible();
  await expect(ui.total).toHaveText('144');
});

test('keys that are typed ahead act on the rows that they were meant for', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  const release = await holdSummaries(page, 'timed');
  await ui.press('/');
  await page.keyboard.type('timed');
  await ui.press('Enter', 'Enter', 'a', 'j', 'x', 'r');
  await page.keyboard.type('a reason, too soon');
  await release();
  await expect(ui.dialog).toContainText('Replay 39 tasks in prod');
  await expect(ui.dialog).toContainText('SearchTimeoutError');
  await page.goBack();
  await expect(ui.dialog).toBeHidden();
});

test('a long scan can be cancelled and tried again', async ({ page, site, ui }) => {
  site.add('part', incident);
  const release = await holdSummaries(page, '');
  await page.route('**/api/v1/scans/*', (route) => route.fulfill({ json: { objects: 40, objects_done: 10, cells_answered: [] } }));
  await page.goto((await site.start()) + DAY);
  await expect(page.getByText('Read 10 of 40 objects')).toBeVisible();
  const cancelled = page.waitForRequest((request) => request.method() === 'DELETE');
  await ui.press('Shift+C');
  await cancelled;
  await expect(page.getByRole('alert')).toContainText('cancelled');
  await release();
  await ui.press('.');
  await expect(ui.total).toHaveText('184');
});

test('auto-refresh updates the counts and moves no row', async ({ page, site, ui }) => {
  const more = (name) => Array.from({ length: 500 }, (_, n) => record(`${name}-${n}`, '2026-12-01T23:59:00Z', { error_type: 'NewError' }));
  site.add('part', incident);
  await page.clock.install();
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  const refreshed = () => page.clock.runFor(10_000).then(() => ui.total.textContent());
  await ui.press('j', 'Shift+A');
  site.add('second', more('second'));
  await expect.poll(refreshed).toBe('684');
  await expect(ui.patterns).toContainText(['ValidationError', 'SearchTimeoutError', 'NewError']);
  await expect(ui.cursor).toContainText('SearchTimeoutError');

  await ui.press('g', 't');
  await expect(ui.taskId).toHaveText('second-499');
  await ui.press('j', 'x');
  site.add('third', more('third'));
  await expect.poll(refreshed).toBe('1,184');
  await expect(ui.tasks.nth(1)).toContainText('second-498');
  await expect(ui.cursor).toHaveAttribute('aria-selected', 'true');
  await page.getByRole('button', { name: 'Load newer' }).click();
  await expect(ui.tasks.first()).toContainText('third-499');
});

test('what cannot be read is named beside the total', async ({ page, site, ui }) => {
  site.add('part', [...incident, '{"id":"broken","payl']);
  await page.goto((await site.start({ cells: ['cell-1', 'cell-2'] })) + DAY);
  await expect(page.locator('.total')).toContainText(/184.*1 cell and 1 record unreadable/);
  await ui.press('!');
  await expect(ui.dialog.getByRole('listitem')).toContainText(['Check the path', 'part, line 185']);
  await expect(ui.dialog).toContainText('{"id":"broken","payl');
});

test('a server that goes away is reported, and the page carries on when it is back', async ({ page, site, ui }) => {
  site.add('part', incident);
  const serve = ['serve', '--config', await site.configure()];
  const url = await site.run(serve);
  const whileAway = async (...keys) => {
    await site.server.stop();
    await ui.press(...keys);
    await expect(page.getByRole('alert')).toContainText('The server does not answer');
    await site.run(serve, new URL(url).port);
    await expect(page.getByRole('alert')).toBeHidden();
  };
  await page.goto(url + DAY);
  await expect(ui.total).toHaveText('184');

  await whileAway('m');
  await expect(ui.total).toHaveText('42');
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('spike-39');
  await whileAway('x', 'j');
  await expect(ui.taskId).toHaveText('spike-38');
  await expect(ui.tasks.first()).toHaveAttribute('aria-selected', 'true');
  await whileAway('g', 'h');
  await expect(page.getByText('Nothing has been replayed yet')).toBeVisible();

  await ui.press('g', 't');
  await expect(ui.taskId).toBeVisible();
  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 1 task');
  await page.keyboard.type('Search is back');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  await site.server.stop();
  await expect(page.getByText('These entries are as they last stood')).toBeInViewport({ timeout: 15_000 });
  await expect(ui.cursor).toContainText('Search is back');
});

test('a refresh reaches to the present, however slowly the page started', async ({ page, site, ui }) => {
  site.add('part', [record('t-1', new Date().toISOString())]);
  // The page looks up its time zone after it has asked for the server's clock.
  await page.addInitScript(() => {
    const { resolvedOptions } = Intl.DateTimeFormat.prototype;
    Intl.DateTimeFormat.prototype.resolvedOptions = function () {
      for (const until = Date.now() + 1000; Date.now() < until; );
      return resolvedOptions.call(this);
    };
  });
  await page.goto(await site.start());
  await expect(ui.total).toHaveText('1');
  await page.evaluate(() => addEventListener('keydown', () => (window.pressedAt = Date.now()), true));
  const asked = page.waitForRequest('**/api/v1/triage');
  await ui.press('g', 'r');
  const { listed_since } = (await asked).postDataJSON();
  expect(Date.parse(listed_since)).toBeGreaterThanOrEqual(await page.evaluate(() => window.pressedAt));
});

test('a number that is suggested under the caret is replaced by typing, not added to', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  const rate = page.getByLabel('Rate', { exact: true });
  await page.route('**/api/v1/plans', async (route) => {
    await rate.focus();
    await route.continue();
  });
  await ui.press('r');
  await expect(rate).toHaveValue('100');
  await page.keyboard.type('25');
  await expect(rate).toHaveValue('25');
});

test('a scan is drawn as it goes, marked as partial, and nothing is confirmed from that', async ({ page, site, ui }) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const objects = { older: incident.slice(0, 140).join('\n'), newer: incident.slice(140).join('\n') };
  const source = await startBucket(site, objects, (key) => key === 'older' && released);
  await page.goto((await site.start({ source })) + DAY);
  await expect(page.locator('.partial')).toHaveText('Partial44 tasks so far');
  await expect(ui.total).toBeHidden();
  await expect(page.locator('.bars path[d^=M]')).toHaveCount(2);
  await expect(page.locator('.spike')).toHaveCount(0);
  await ui.press('j');
  await expect(page.locator('.patterns .cursor')).toContainText('ValidationError');
  for (const key of ['r', 'Shift+R', 'd', '1']) await ui.press(key);
  await page.locator('.patterns .cursor').getByRole('button', { name: 'Replay' }).click();
  await expect(page.locator('.notice')).toContainText('These counts are partial');
  await expect(ui.dialog).toBeHidden();

  release();
  await expect(ui.total).toHaveText('184');
  await expect(page.locator('.partial')).toBeHidden();
  await expect(ui.patterns.first()).toContainText('ValidationError');
  await expect(ui.cursor).toContainText('ValidationError');
  await ui.press('r');
  await expect(ui.dialog).toContainText('Replay 144 tasks');
});
