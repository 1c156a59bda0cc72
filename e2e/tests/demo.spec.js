import { expect, test } from '../support/fixtures.js';

const INCIDENTS = [
  { error: 'SearchTimeoutError', keys: ['m', 'Enter'], frame: 'sendBulk', cautions: 0, end: 'Canary passed' },
  { error: 'ValidationError', keys: ['j', 'Enter'], frame: 'parseMention', cautions: 2, end: 'Halted' },
];

for (const { error, keys, frame, cautions, end } of INCIDENTS) {
  test(`from opening the demo to the stack of ${error} and its replay, in 12 key presses at most`, async ({ page, site, ui }) => {
    await page.goto(await site.run(['demo', '--no-browser']));
    // Shift, Alt and Ctrl count too.
    await page.evaluate(() => {
      window.presses = 0;
      addEventListener('keydown', () => window.presses++, true);
    });
    await expect(ui.cursor).toContainText('All cells');
    await ui.press('Enter');
    await expect(ui.patterns.first()).toContainText('SearchTimeoutError');

    await ui.press(...keys);
    await expect(page.getByRole('listbox', { name: 'Stack trace' })).toContainText(new RegExp(`${error}.*${frame}`));
    await ui.press('Shift+R');
    await expect(ui.dialog.getByRole('checkbox', { name: 'Accept' })).toHaveCount(cautions);
    await expect(ui.dialog.getByRole('button', { name: 'tasks in demo' })).toBeEnabled();
    await page.keyboard.insertText('The cause is fixed');
    await ui.press(...Array(cautions).fill('Alt+a'), 'Control+Enter');

    await expect(ui.cursor).toContainText(new RegExp(`Replay R-1.*The cause is fixed.*${end}`), { timeout: 60_000 });
    expect(await page.evaluate(() => window.presses)).toBeLessThanOrEqual(12);
  });
}

test('what stands out in the spike is its cause', async ({ page, site, ui }) => {
  await page.goto(await site.run(['demo', '--no-browser']));
  await expect(ui.cursor).toContainText('All cells');
  await ui.press('Enter');
  await expect(ui.patterns.first()).toContainText('SearchTimeoutError');
  await ui.press('b', 'Enter');
  await expect(page.getByRole('group', { name: 'What stands out' })).toContainText('payload.source = bulk_import');
});
