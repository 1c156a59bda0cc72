import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test as base, expect } from '@playwright/test';
import { serve } from './dlqx.js';

export { expect };
export const DAY = '?from=2026-12-01T00:00:00Z&to=2026-12-02T00:00:00Z';

const timeout = {
  event: 'search.index_page',
  error_type: 'SearchTimeoutError',
  error_message: 'Bulk write timed out after 30000 ms',
  stack: [
    'SearchTimeoutError: Bulk write timed out after 30000 ms',
    '    at Client.bulk (/app/node_modules/search-client/index.js:10:3)',
    '    at listOnTimeout (node:internal/timers:581:17)',
    '    at async writeBatch (/app/src/search/indexer.ts:214:13)',
  ].join('\n'),
};
const invalid = { event: 'notify.mention', error_type: 'ValidationError', error_message: 'Block 17 is invalid' };

/** A record's line. The payload is given as text, so that JavaScript cannot round it. */
export function record(id, deadAt, fields = {}, payload = '{}') {
  const task = { id, dead_at: deadAt, workspace_id: 'ws_1', ...invalid, ...fields };
  return `${JSON.stringify(task).slice(0, -1)},"payload":${payload}}`;
}

export const spikePayload = (n) => `{"n":9007199254740993,"m":18446744073709551615,"p":1.10,"n":${n},"city":"Z\\u00fcrich ✓"}`;
const minute = (minutes) => new Date(Date.UTC(2026, 11, 1, 0, minutes)).toISOString();

/** One validation error every ten minutes of a day, and 40 timeouts from 14:00 to 14:20. */
export const incident = [
  ...Array.from({ length: 144 }, (_, n) => record(`calm-${n}`, minute(n * 10), { workspace_id: `ws_${n % 4}` }, `{"size":${n % 2}}`)),
  ...Array.from({ length: 40 }, (_, n) => record(`spike-${n}`, minute(14 * 60 + n / 2), timeout, spikePayload(n))),
];

class Site {
  folder = mkdtempSync(join(tmpdir(), 'dlqx-e2e-'));
  /** The task ids that the HTTP destination has been sent. */
  received = [];
  workerStatus = 200;
  worker = createServer((request, response) => {
    this.received.push(decodeURIComponent(request.headers['dlqx-task-id']));
    response.writeHead(this.workerStatus).end();
  });

  add(object, lines, cell = 'cell-1') {
    mkdirSync(join(this.folder, cell), { recursive: true });
    writeFileSync(join(this.folder, cell, object), lines.join('\n'));
  }

  async start({ cells = ['cell-1'], queueUrl } = {}) {
    await once(this.worker.listen(0, '127.0.0.1'), 'listening');
    const destination = queueUrl
      ? `kind = "sqs", queue_url = "${queueUrl}"`
      : `kind = "http", url = "http://127.0.0.1:${this.worker.address().port}/tasks"`;
    const section = (cell) =>
      `[[cells]]\nenvironment = "prod"\nname = "${cell}"\nsource = { kind = "archive", url = "${cell}" }\ndestination = { ${destination} }\n`;
    writeFileSync(join(this.folder, 'dlqx.toml'), cells.map(section).join('\n'));
    return this.run(['serve', '--config', join(this.folder, 'dlqx.toml')]);
  }

  async run(args) {
    this.server = await serve('debug', args, {
      HOME: this.folder,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ACCESS_KEY_ID: 'testkey',
      AWS_SECRET_ACCESS_KEY: 'testsecret',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9000',
    });
    return this.server.url;
  }
}

export const test = base.extend({
  // Every test also fails on a panic, an uncaught error or a breach of the content security policy.
  site: async ({ page }, use) => {
    const site = new Site();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /panicked|Content Security Policy/.test(message.text()) && faults.push(message.text()));
    await use(site);
    await site.server?.stop();
    site.worker.close();
    rmSync(site.folder, { recursive: true });
    expect(faults).toEqual([]);
  },
  ui: async ({ page }, use) => {
    await use({
      press: async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
      },
      clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
      total: page.locator('.total > b'),
      chips: page.locator('.chip'),
      patterns: page.locator('.patterns tbody tr'),
      tasks: page.locator('.tasks .rows [role=row]'),
      cursor: page.locator('#pane-main .cursor'),
      taskId: page.locator('.detail h2'),
      dialog: page.getByRole('dialog'),
    });
  },
});
