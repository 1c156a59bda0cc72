// Times the page of the release build on a make-archive.py archive, from key press to the painted answer.
//   node e2e/benchmark.js PATH_OR_URL
import { readFileSync } from 'node:fs';
import { chromium } from '@playwright/test';
import { launchOptions } from './support/browser.js';
import { serve } from './support/dlqx.js';

const ROUNDS = 9;
const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
const server = await serve('release', ['open', process.argv[2], '--no-browser', '--no-cache'], process.env);

/** Milliseconds from the last key press until the frame after the total has changed. */
async function timed(keys) {
  await page.evaluate(() => {
    const total = () => document.querySelector('.total > b')?.textContent;
    const before = total();
    let pressed;
    addEventListener('keydown', () => (pressed = performance.now()), true);
    window.answered = new Promise((resolve) => {
      const check = () =>
        total() && total() !== before ? setTimeout(() => resolve(performance.now() - pressed)) : requestAnimationFrame(check);
      check();
    });
  });
  for (const key of keys) await page.keyboard.press(key);
  const milliseconds = await page.evaluate(() => window.answered);
  await page.waitForTimeout(500);
  return milliseconds;
}

/** Lists 100,000 tasks, in larger pages than the page would ask for, and times keys from their press to the next paint. */
async function timeTheList() {
  await page.route('**/api/v1/tasks', (route) => route.continue({ postData: { ...route.request().postDataJSON(), limit: 5000 } }));
  let listed = 0;
  for (let keys = ['g', 't']; listed < 100_000; keys = ['End']) {
    const answered = page.waitForResponse('**/api/v1/tasks');
    for (const key of keys) await page.keyboard.press(key);
    listed += (await (await answered).json()).tasks.length;
    await page.waitForTimeout(500);
  }
  await page.evaluate(() => {
    window.paints = [];
    const painted = (event) => requestAnimationFrame(() => setTimeout(() => window.paints.push(performance.now() - event.timeStamp)));
    addEventListener('keydown', painted, true);
  });
  for (let round = 0; round < ROUNDS * 2; round++) {
    for (const key of ['k', 'k', 'x', 'j', 'PageUp', 'a']) await page.keyboard.press(key, { delay: 120 });
  }
  const paints = (await page.evaluate(() => window.paints)).sort((a, b) => a - b);
  const at = (share) => paints[Math.floor((paints.length - 1) * share)].toFixed(0);
  console.log(`a key with ${listed} tasks listed: median ${at(0.5)} ms, p95 ${at(0.95)} ms, slowest ${at(1)} ms`);
}

try {
  // The browser's own start would share the cores with the scan.
  await page.waitForTimeout(1000);
  // Timed in the page, since a locator is polled at growing intervals.
  await page.addInitScript(() => {
    const check = () => (document.querySelector('.bars path[d^=M]') ? setTimeout(() => (window.barsAt = performance.now())) : requestAnimationFrame(check));
    check();
  });
  const started = performance.now();
  await page.goto(`${server.url}?from=2026-12-01T00:00:00Z&to=2026-12-08T00:00:00Z`);
  const barsAt = await (await page.waitForFunction(() => window.barsAt)).jsonValue();
  console.log(`first bars: ${(barsAt / 1000).toFixed(2)} s`);
  const total = await page.locator('.total > b').textContent({ timeout: 600_000 });
  console.log(`first screen, ${total} tasks: ${((performance.now() - started) / 1000).toFixed(2)} s`);

  const narrowings = { time: ['b', 'Enter'], pattern: ['Enter'], facet: ['f', 'Enter'], 'text search': ['/', ...'c0ffe', 'Enter'] };
  const times = { 'widening to all': [] };
  for (const [name, keys] of Object.entries(narrowings)) {
    times[name] = [];
    for (let round = 0; round < ROUNDS; round++) {
      times[name].push(await timed(keys));
      times['widening to all'].push(await timed(['Escape']));
    }
  }
  for (const [name, all] of Object.entries(times)) {
    all.sort((a, b) => a - b);
    console.log(`${name}: median ${all[all.length >> 1].toFixed(0)} ms, slowest ${all.at(-1).toFixed(0)} ms`);
  }
  if (process.platform === 'linux') {
    console.log(`server's peak memory: ${Math.round(readFileSync(`/proc/${server.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1024)} MiB`);
  }
  const sizes = await page.evaluate(() => performance.getEntriesByType('resource').filter(({ name }) => !name.includes('/api/')).map((file) => file.encodedBodySize));
  console.log(`the page: ${Math.round(sizes.reduce((sum, size) => sum + size) / 1000)} KB as sent`);
  await timeTheList();
} finally {
  await browser.close();
  await server.stop();
}
