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
