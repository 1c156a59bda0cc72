import { DAY, expect, incident, spikePayload, test } from '../support/fixtures.js';
import { createQueue, receiveAll } from '../support/sqs.js';

test('from the spike to SQS and the history, without the mouse', { tag: '@services' }, async ({ page, site, ui }) => {
  const queueUrl = await createQueue();
  site.add('part', incident);
  await page.goto((await site.start({ queueUrl })) + DAY);
  await expect(ui.total).toHaveText('184');
  await expect(ui.patterns.first()).toContainText('ValidationError');

  await ui.press('b', 'Enter');
  await expect(ui.chips).toHaveText([/14:00 – 14:20\s*42/]);
  await expect(ui.cursor).toContainText('SearchTimeoutError');
  await ui.press('Enter');
  await expect(ui.taskId).toHaveText('spike-39');
  await ui.press('j');
  await expect(ui.taskId).toHaveText('spike-38');
  const tree = page.getByRole('treeitem');
  await expect(tree).toContainText(['n: 9007199254740993', 'm: 18446744073709551615', 'p: 1.10', 'n: 38']);
  const stack = page.getByRole('listbox', { name: 'Stack trace' });
  await expect(stack.getByRole('option')).toContainText(['SearchTimeoutError', '2 library frames in search-client, node', 'writeBatch']);

  await ui.press('a', 'r');
  await expect(ui.dialog).toContainText('Replay 40 tasks in prod');
  await expect(ui.dialog).toContainText(queueUrl);
  await expect(ui.dialog.getByRole('radio', { name: 'Recommended' })).toBeChecked();
  await ui.press('Control+Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('A reason is required');
  await page.keyboard.type('Search is back. INC-7');
  await ui.press('Enter');
  expect(await receiveAll(queueUrl)).toEqual([]);
  await ui.press('Control+Enter');

  await expect(ui.cursor).toContainText('Finished');
  for (const text of ['Replay R-1', 'Search is back. INC-7', 'search.index_page', '40 from cell-1', '40 of 40']) {
    await expect(ui.cursor).toContainText(text);
  }
  const bodies = (await receiveAll(queueUrl)).map((message) => [message.MessageAttributes.task_id.StringValue, message.Body]);
  expect(bodies.sort()).toEqual(Array.from({ length: 40 }, (_, n) => [`spike-${n}`, spikePayload(n)]).sort());

  await ui.press('Shift+I');
  await expect(ui.tasks.first()).toContainText('Replayed R-1');
  await expect(page.getByRole('region', { name: 'Timeline' })).toContainText('Replayed in R-1');
});

test('only the tasks that were ticked are replayed, and a second time only on purpose', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto(`${await site.start()}tasks${DAY}`);
  await expect(ui.taskId).toHaveText('calm-143');
  await ui.press('x', 'j', 'j', 'Shift+J', 'r');
  await expect(ui.dialog).toContainText('Replay 3 tasks in prod');
  await page.keyboard.type('fixed');
  await ui.press('Control+Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('Each caution needs your word');
  await ui.press('Space', 'Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  expect(site.received.sort()).toEqual(['calm-140', 'calm-141', 'calm-143']);

  await ui.press('g', 't');
  await expect(ui.taskId).toHaveText('calm-143');
  await ui.press('r');
  await expect(ui.dialog).toContainText(/1\s*already replayed/);
  await expect(ui.dialog.getByRole('button', { name: 'Replay 0 tasks' })).toBeDisabled();
  await ui.press('Shift+Tab', 'Space');
  await expect(ui.dialog.getByRole('button', { name: 'Replay 1 task in' })).toBeEnabled();
  await ui.press('Escape');
  await expect(ui.dialog).toBeHidden();
  expect(site.received).toHaveLength(3);
});

test('a running replay shows its failures and can be cancelled', async ({ page, site, ui }) => {
  site.add('part', incident);
  site.workerStatus = 410;
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('Shift+R');
  await expect(ui.dialog).toContainText('Replay 184 tasks in prod');
  await page.keyboard.type('slowly');
  await page.getByLabel('Rate', { exact: true }).fill('1');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText('Which, and why');
  await ui.press('Shift+C');
  await expect(ui.cursor).toContainText('Cancelled');
  await expect(ui.cursor).toContainText(`${site.received.length} of 184`);
  await ui.press('!');
  await expect(ui.dialog).toContainText('HTTP 410 Gone');
  await expect(ui.dialog).toContainText('calm-0');
});

test('a replay offers the matches that the selected time leaves out', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('m', 'j', 'r');
  await expect(ui.dialog).toContainText(/Replay 2 tasks.*Also take 142 matching tasks/);
  await ui.press('Alt+w');
  await expect(ui.dialog).toContainText('Replay 144 tasks in prod');
  await page.keyboard.type('all of them');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  expect(site.received).toHaveLength(144);
});
