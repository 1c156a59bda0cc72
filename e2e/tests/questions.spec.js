// The questions of an incident, each by keyboard and on the command line.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inRepository } from '../support/dlqx.js';
import { DAY, expect, record, test } from '../support/fixtures.js';

const RANGE = ['--from', '2026-12-01T00:00:00Z', '--to', '2026-12-02T00:00:00Z'];
const timeout = { error_type: 'TimeoutError', error_message: 'timed out' };
const order = (n) => {
  const payload = `{"amount": ${n * 10}, "currency": "${['chf', 'EUR', 'EUR', 'USD'][n % 4]}", "ref": 9007199254740993}`;
  const fields = { workspace_id: `cus_${n % 57}`, ...(n % 10 ? timeout : {}) };
  return record(`order-${n}`, new Date(Date.UTC(2026, 11, 1, 0, n * 7)).toISOString(), fields, payload);
};

async function open({ page, site, ui }) {
  site.add('part', Array.from({ length: 200 }, (_, n) => order(n)));
  site.add('earlier', [record('old-1', '2026-11-28T10:00:00Z', timeout)]);
  await page.goto((await site.start({ cellKeys: 'allow_edit = true' })) + DAY);
  await expect(ui.total).toHaveText('200');
}

async function dlqx(site, ...args) {
  const options = { cwd: site.folder, env: site.environment };
  const program = process.env.DLQX_TEST_BINARY ?? inRepository('target/debug/dlqx');
  return promisify(execFile)(program, [...args, '--config', 'dlqx.toml', ...RANGE], options);
}

const lines = async (...args) => (await dlqx(...args, '--json')).stdout.trim().split('\n').map((line) => JSON.parse(line));

test('the search box completes an expression, points at a mistake, and keeps it in the link', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  const box = page.getByLabel('Search', { exact: true });
  const offers = page.getByRole('listbox', { name: 'Completions' }).getByRole('option');
  await ui.press('/');
  await page.keyboard.type('payload.am');
  await expect(offers).toHaveText(['payload.amount']);
  await ui.press('Tab');
  await page.keyboard.type('> 1000 and workspace != ');
  await expect(page.getByRole('alert').locator('mark')).toHaveText('workspace');
  await expect(page.getByRole('alert')).toContainText('Did you mean `workspace_id`?');
  await ui.press('Enter');
  await expect(box).toBeFocused();
  await ui.press(...Array(4).fill('Backspace'));
  await page.keyboard.type('_id != "cus_33');
  await expect(offers).toHaveText([/"cus_33"\s*3/]);
  await ui.press('ArrowDown', 'Enter', 'Enter');

  const expression = 'payload.amount > 1000 and workspace_id != "cus_33"';
  await expect(ui.total).toHaveText('98');
  await page.reload();
  await expect(box).toHaveValue(expression);
  await expect(ui.chips).toHaveText([/where.*cus_33"\s*98/]);
  expect(await lines(site, 'tasks', '--where', expression)).toHaveLength(98);

  await ui.press('/');
  await page.keyboard.type('rows = 17 of');
  await ui.press('Shift+Enter');
  await expect(ui.chips).toHaveText([/contains\s*rows = 17 of\s*0/]);
  await ui.press('/', 'Enter');
  await expect(page).toHaveURL(/text=rows/);
});

test('a copied id finds its task, further back if need be', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  await ui.press('/');
  await page.keyboard.type('order-17');
  await ui.press('Enter', 'g', 't');
  await expect(ui.tasks).toHaveText([/order-17/]);
  expect((await lines(site, 'tasks', '--text', 'order-17')).map((task) => task.id)).toEqual(['order-17']);
  await ui.press('/');
  await page.keyboard.type('old-1');
  await ui.press('Enter');
  await expect(page.getByRole('button', { name: 'Look further back' })).toBeVisible();
  await ui.press('Shift+N');
  await expect(ui.taskId).toHaveText('old-1');
});

test('a pasted list of ids is replayed, and those that are not found are listed', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  const ids = [...Array.from({ length: 38 }, (_, n) => `order-${n * 5 + 1}`), 'old-1', 'typo'];
  await page.evaluate((text) => navigator.clipboard.writeText(text), ids.join('\n'));
  await ui.press('/', 'Control+v');
  await expect(ui.dialog.getByRole('textbox')).toHaveValue(ids.join('\n'));
  await ui.press('Control+Enter');
  await expect(ui.total).toHaveText('38');
  await expect(page.locator('.missing')).toHaveText([/2 ids not found in this range\s*old-1, typo/]);
  writeFileSync(join(site.folder, 'ticket'), ids.join('\n'));
  const { stdout, stderr } = await dlqx(site, 'replay', '--ids', 'ticket', '--dry-run', '--json');
  expect(JSON.parse(stdout).to_send).toBe(38);
  expect(stderr).toContain('\n  old-1\n  typo\n');

  await ui.press('Shift+N');
  await expect(page.locator('.missing code')).toHaveText('typo');
  await ui.press('Shift+R');
  await expect(ui.dialog.getByRole('heading', { level: 2 })).toHaveText('Replay 39 tasks');
  await page.keyboard.type('the ticket');
  await ui.press('Control+Enter');
  await expect.poll(() => site.received.toSorted()).toEqual(ids.slice(0, -1).toSorted());
});

test('every customer is listed, on screen and as CSV', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  await ui.press('f', 'End');
  while (!(await page.locator('.rail .cursor').textContent()).includes('others')) await ui.press('k');
  await ui.press('Enter', 'PageDown', ...Array(6).fill('j'));
  await expect(page.locator('.rail .cursor')).toContainText('37 others');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('option')).toHaveCount(57);
  await expect(ui.dialog).toContainText('57 values in 200 tasks · exact');
  const [download] = await Promise.all([page.waitForEvent('download'), ui.press('Shift+X')]);
  expect(readFileSync(await download.path(), 'utf8')).toBe((await dlqx(site, 'count', '--by', 'workspace_id', '--csv')).stdout);
  await ui.press('/');
  await page.keyboard.type('_56');
  await ui.press('Enter', 'Enter');
  await expect(ui.chips).toHaveText([/workspace is\s*cus_56\s*3/]);
});

test('a payload field is a facet, a column and the series, and stays so in the link', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  await ui.press('Shift+V');
  await page.keyboard.type('curr');
  await expect(ui.dialog.getByRole('option')).toHaveText(['payload.currency']);
  await ui.press('Enter');
  const counts = (await lines(site, 'count', '--by', 'payload.currency')).map(({ value, count }) => `${value}${count}`);
  expect(counts).toEqual(['EUR100', 'USD50', 'chf50']);
  await expect(ui.dialog.getByRole('option')).toHaveText(counts);
  await ui.press('Alt+f', 'Alt+c', 'Alt+h');
  await expect(ui.dialog.getByRole('button', { pressed: true })).toHaveCount(3);
  await ui.press('Escape');
  await page.reload();
  await expect(page.getByRole('group', { name: 'payload.currency' }).getByRole('option')).toHaveText(counts);
  await expect(page.locator('.chart .legend .cut')).toHaveText(['EUR', 'USD', 'chf']);
  await ui.press('f', '-');
  await expect(page.locator('.chart .legend .cut')).toHaveText(['USD', 'chf']);
  await ui.press('g', 't');
  await expect(page.getByRole('columnheader').last()).toHaveText('currency');
  await expect(ui.tasks.nth(1).getByRole('gridcell').nth(5)).toHaveText('chf');
});

test('one transform mends every payload, and its preview shows the change by field', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  const program = '.currency |= ascii_upcase';
  const [plan] = await lines(site, 'replay', '--where', 'class = "transient"', '--transform', program, '--dry-run');
  expect(plan.transformed).toMatchObject({ changed: 40, unchanged: 140, failed: 0 });
  await ui.press('/');
  await page.keyboard.type('class = "transient"');
  await ui.press('Enter', 'Shift+R');
  await expect(ui.dialog.getByRole('heading', { level: 2 })).toHaveText('Replay 180 tasks');
  await page.keyboard.type('upper case');
  await ui.press('Alt+t');
  await page.keyboard.type(program);
  await ui.press('Control+Enter');
  await expect(ui.dialog).toContainText('40 changed, 140 unchanged, 0 failed');
  await expect(ui.dialog.locator('.diff li').first()).toHaveText('payload.currency "chf" "CHF"');
  expect(site.bodies).toEqual([]);
  await ui.press('Control+Enter');
  await expect.poll(() => site.bodies.length).toBe(180);
  expect(site.bodies).toContain('{"amount": 40, "currency": "CHF", "ref": 9007199254740993}');
});

test('a nightly retry takes what the same expression shows, and the history has it', async ({ page, site, ui }) => {
  await open({ page, site, ui });
  const transient = 'class = "transient" and payload.amount < 300';
  await ui.press('/');
  await page.keyboard.type(transient);
  await ui.press('Enter');
  await expect(ui.total).toHaveText('27');
  const night = ['replay', '--where', transient, '--max-replays', '1', '--include-replayed', '--reason', 'Nightly retry', '--yes'];
  expect((await lines(site, ...night))[0].sent).toBe(27);
  expect((await lines(site, ...night))[0]).toMatchObject({ to_send: 0, replayed_too_often: 27 });
  await ui.press('g', 'h');
  await expect(page.getByRole('main')).toContainText(`where ${transient}`);
});
