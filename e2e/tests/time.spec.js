import { expect, record, test } from '../support/fixtures.js';

test.use({ timezoneId: 'Europe/Berlin' });

test('one labelled zone holds everywhere, and a daylight-saving change alters no count', async ({ page, site, ui }) => {
  // Berlin's clocks go back from 03:00 to 02:00 at 01:00 UTC, so the first two both die at 02:30 there.
  site.add('part', ['00:30', '01:30', '03:30'].map((time) => record(`at-${time}`, `2026-10-25T${time}:00Z`)));
  await page.goto(`${await site.start()}tasks?from=2026-10-24T22:00:00Z&to=2026-10-25T04:00:00Z`);
  const [scope, axis, times] = [page.getByRole('banner'), page.locator('.axis'), ui.tasks.locator('time')];
  await expect(times).toContainText(['03:30:00', '01:30:00', '00:30:00']);
  await expect(scope).toContainText(/24 Oct (2026 )?22:00 – 25 Oct (2026 )?04:00\s*UTC/);
  await expect(axis).toContainText('UTC');

  await ui.press('Shift+T');
  await expect(times).toContainText(['04:30:00', '02:30:00', '02:30:00']);
  await expect(scope).toContainText(/25 Oct (2026 )?00:00 – 05:00\s*Europe\/Berlin/);
  await expect(axis).toContainText(/^Sun 25 Oct.*Europe\/Berlin$/);
  await expect(ui.total).toHaveText('3');

  await ui.press('t');
  const from = page.getByLabel('From', { exact: true });
  await expect(from).toHaveValue('2026-10-25 00:00:00');
  await from.fill('2026-03-29 02:30');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('does not exist in Europe/Berlin');
  await from.fill('2026-10-25 02:15');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('happens twice in Europe/Berlin');
  await from.fill('2026-10-25 06:00');
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('alert')).toContainText('(2026-10-25 06:00:00 Europe/Berlin) is after');
  await ui.dialog.getByRole('button', { name: 'Use UTC' }).click();
  await expect(page.getByLabel('To', { exact: true })).toHaveValue('2026-10-25 04:00:00');
  await expect(from).toHaveValue('2026-10-25 06:00');
  await from.fill('2026-10-25 02:15:00+01:00');
  await ui.press('Enter');
  await expect(ui.total).toHaveText('2');
});
