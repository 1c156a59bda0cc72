import { readFileSync } from 'node:fs';
import { DAY, expect, incident, record, test } from '../support/fixtures.js';

const SLOW = { timeout: 60_000 };

test('in the demo a canary lets the fixed incident through and halts the unfixed one', async ({ page, site, ui }) => {
  test.slow();
  await page.goto(await site.run(['demo', '--no-browser']));
  await expect(ui.cursor).toContainText('All cells');
  await ui.press('Enter');
  await expect(ui.cursor).toContainText('SearchTimeoutError');
  await ui.press('r');
  await expect(page.getByLabel('Canary size')).toHaveValue('50');
  await page.keyboard.type('search is back');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Watching the canary');
  await expect(ui.cursor).toContainText(/Running.*Canary passed/, SLOW);
  await ui.press('Shift+S');
  await expect(ui.cursor).toContainText('Paused');

  await ui.press('g', 'i');
  await expect(page.locator('.mark')).toHaveText('R-1');
  await ui.press('j');
  await expect(ui.cursor).toContainText('ValidationError');
  await ui.press('r');
  await expect(ui.dialog.getByRole('checkbox')).toHaveCount(2);
  await page.keyboard.type('is it fixed?');
  await ui.press('Alt+a', 'Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText(/R-2.*Halted.*50 of .*Canary: \d+ of 50 died again/, SLOW);
  await ui.press('Enter');
  await expect(ui.dialog).toContainText('caution accepted by');
  await expect(ui.dialog.getByRole('button', { name: /^Died again, same error/ })).toBeVisible();
  await ui.press('j', 'Enter');
  await expect(page.getByRole('region', { name: 'Timeline' })).toContainText('With the same error');
});

test('a shared stream shows its playbook and refuses a resend, but takes the error channel', async ({ page, site, ui }) => {
  const timeout = { error_type: 'TimeoutError', error_message: 'timed out', partition: 2 };
  site.add('part', [17, 5].map((offset) => record(`t-${offset}`, '2026-12-01T10:00:00Z', { ...timeout, offset })));
  const errors = [];
  const port = await site.listen((request, response) => response.end(String(errors.push(request.headers['dlqx-task-id']))));
  const cellKeys = `error_channel = { kind = "http", url = "http://127.0.0.1:${port}/" }`;
  await page.goto((await site.start({ lane: ', channel = "stream", purpose = "shared"', cellKeys })) + DAY);
  await expect(ui.total).toHaveText('2');
  await ui.press('h');
  await expect(ui.dialog.locator('.check .verdict')).toHaveText(['OK', 'Caution', 'Caution', 'No', 'No', 'OK', 'OK']);
  await expect(ui.dialog).toContainText('cell-1, partition 2: rewind to offset 5');

  await ui.press('Escape', 'r');
  await expect(ui.dialog.getByRole('radio', { name: /Error channel.*Recommended/ })).toBeChecked();
  await ui.press('Alt+1');
  await expect(ui.dialog).toContainText(site.workerUrl);
  await expect(ui.dialog).toContainText('get every task twice');
  await page.keyboard.type('fixed');
  await ui.press('Control+Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('The playbook says no');
  await ui.press('Alt+3');
  await expect(ui.dialog).toContainText(`127.0.0.1:${port}`);
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
  expect([errors.sort(), site.received]).toEqual([['t-17', 't-5'], []]);
});

test('a triage works down to zero, and the history is filtered, exported and taken back', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('d');
  await expect(ui.dialog).toContainText('Dismiss 144 tasks in prod');
  await page.keyboard.type('=1+1 obsolete');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.total).toHaveText('40');
  await ui.press('r', 'Alt+2');
  await page.getByLabel('Delay', { exact: true }).fill('1h');
  await page.getByLabel('Jitter', { exact: true }).fill('0');
  await page.getByLabel('Reason').fill('search is back');
  await expect(ui.dialog).toContainText('It waits 1 h, then sends 40');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Scheduled');
  await ui.press('=');
  await expect(ui.dialog).toContainText('The rate of R-2');
  await page.keyboard.type('900\n');
  await expect(ui.cursor).toContainText('900 per second');
  await ui.press('Control+g');
  await expect(ui.cursor).toContainText('Finished');
  await ui.press('g', 'i', 'Shift+O');
  await expect(ui.total).toHaveText('0');

  await ui.press('g', 'h');
  await expect(ui.cursor).toContainText('R-2');
  await ui.press('e');
  await page.keyboard.type('notify\n');
  await expect(page.locator('.log .why')).toHaveText(['=1+1 obsolete']);
  const download = page.waitForEvent('download');
  await ui.press('Shift+X');
  const lines = readFileSync(await (await download).path(), 'utf8').trim().split('\n');
  expect(lines.slice(1)).toEqual([expect.stringMatching(/^R-1,dismiss,dismissed,[^,]+,'=1\+1 obsolete,/)]);
  await page.getByRole('button', { name: 'Restore' }).click();
  await expect(ui.cursor).toContainText('Restored');
  await ui.press('g', 'i');
  await expect(ui.total).toHaveText('144');
});

test('an edited payload shows its diff and keeps every other byte', async ({ page, site, ui }) => {
  const payload = '{"n":9007199254740993,\r\n "p":1.10, "type":"old"}';
  site.add('part', [record('t-1', '2026-12-01T10:00:00Z', {}, payload)]);
  await page.goto(`${await site.start({ cellKeys: 'allow_edit = true' })}tasks${DAY}`);
  await expect(ui.taskId).toHaveText('t-1');
  await ui.press('Shift+E');
  await expect(ui.dialog.getByLabel('Payload')).toHaveValue(/old/);
  await ui.press('Control+End', ...Array(5).fill('Backspace'), 'Control+Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('not JSON');
  await page.keyboard.type('new"}');
  await ui.press('Control+Enter');
  await expect(ui.dialog.locator('del, ins')).toHaveText(['"old"', '"new"']);
  await page.keyboard.type('the type was renamed');
  await ui.press('Escape');
  await expect(ui.dialog.getByLabel('Payload')).toBeEditable();
  await ui.press('Control+Enter');
  await expect(ui.dialog.locator('del, ins')).toHaveText(['"old"', '"new"']);
  await expect(page.getByLabel('Reason')).toHaveValue('the type was renamed');
  await ui.press('Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText(/payload edited.*Finished/);
  expect(site.bodies).toEqual([payload.replace('old', 'new')]);
});

/** A second click may land on the button that has taken the first one's place. */
async function declineAnyQuestion(ui) {
  if (await ui.dialog.isVisible()) await ui.press('Escape');
}

test('a second click on Start now skips no canary, skipping one asks first, and what is left is offered', async ({ page, site, ui }) => {
  site.add('part', incident);
  await page.goto((await site.start()) + DAY);
  await expect(ui.total).toHaveText('184');
  await ui.press('j', 'r', 'Alt+2');
  const numbers = { 'Canary size': '5', 'Watch time': '1h', 'Source lag': '2m', Delay: '1h', Jitter: '0', Rate: '5' };
  for (const [label, value] of Object.entries(numbers)) await page.getByLabel(label, { exact: true }).fill(value);
  await expect(ui.dialog).toContainText('watches for 1 h plus 2 min');
  await page.getByLabel('Reason').fill('search is back');
  await ui.press('Control+Enter');
  await page.getByRole('button', { name: 'Start now' }).dblclick();
  await expect(ui.cursor).toContainText('Watching the canary');
  await declineAnyQuestion(ui);
  expect(site.received).toHaveLength(5);

  await ui.press('Control+g');
  await expect(ui.dialog).toContainText('35 tasks will be sent with no evidence');
  await ui.press('Control+Enter');
  await expect(ui.cursor).toContainText('Running');
  await ui.press('Shift+C');
  await expect(ui.cursor).toContainText(/Cancelled.*Still dead: \d+ never sent/);
  await page.getByRole('button', { name: 'Replay what is left' }).click();
  await expect(ui.dialog).toContainText(`Replay ${40 - site.received.length} tasks`);
});
