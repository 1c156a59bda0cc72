//! The things that go wrong. In messages, `{n}` is a number, `{id}` an id and `{host}` an address.

pub struct Fault {
    pub events: &'static [&'static str],
    pub error_type: &'static str,
    pub message: &'static str,
    /// `{error}` stands for the type and the message.
    pub stack: &'static str,
    /// How likely a replayed task is to die of it again.
    pub relapse: f64,
}

/// What every Node stack ends with.
macro_rules! node {
    ($($frame:literal),*) => {
        concat!(
            "{error}",
            $("\n    at ", $frame,)*
            "\n    at async runTask (/srv/app/src/tasks/runner.ts:118:5)",
            "\n    at async Worker.processJob (/srv/app/node_modules/bullmq/dist/cjs/classes/worker.js:455:28)",
            "\n    at async Worker.retryIfFailed (/srv/app/node_modules/bullmq/dist/cjs/classes/worker.js:640:24)",
        )
    };
}

pub static SEARCH_TIMEOUT: Fault = Fault {
    events: &["search.index_page"],
    error_type: "SearchTimeoutError",
    message: "Bulk write to pages-v7 timed out after 500 ms",
    stack: concat!(
        node!(
            "writeBatch (/srv/app/src/search/indexer.ts:214:13)",
            "process.processTicksAndRejections (node:internal/process/task_queues:95:5)",
            "async indexPage (/srv/app/src/search/indexer.ts:96:3)",
            "async handleIndexPage (/srv/app/src/tasks/index-page.ts:41:3)"
        ),
        " {\n  [cause]: HeadersTimeoutError: No response from {host}",
        "\n      at Timeout.onParserTimeout (/srv/app/node_modules/undici/lib/dispatcher/client-h1.js:621:28)",
        "\n      at Timeout.onTimeout (/srv/app/node_modules/undici/lib/util/timers.js:162:13)",
        "\n      at listOnTimeout (node:internal/timers:581:17)",
        "\n      at async sendBulk (/srv/app/src/search/transport.ts:132:20)",
        "\n      at async withDeadline (/srv/app/src/lib/deadline.ts:27:12)\n}",
    ),
    relapse: 0.02,
};

pub static UNSUPPORTED_BLOCK: Fault = Fault {
    events: &["notify.mention"],
    error_type: "ValidationError",
    message: "Block {id} has unsupported type 'synced_table'",
    stack: node!(
        "parseMention (/srv/app/src/notify/mention.ts:88:11)",
        "Array.map (<anonymous>)",
        "handleMention (/srv/app/src/tasks/mention.ts:23:29)"
    ),
    relapse: 1.0,
};

pub static POOL_EXHAUSTED: Fault = Fault {
    events: &["page.snapshot", "page.snapshot", "share.sync"],
    error_type: "PoolExhaustedError",
    message: "No connection to {host} within 500 ms",
    stack: node!(
        "Pool.acquire (/srv/app/node_modules/pg-pool/index.js:45:11)",
        "async withConnection (/srv/app/src/db/pool.ts:57:18)",
        "async transaction (/srv/app/src/db/transaction.ts:19:10)"
    ),
    relapse: 0.01,
};

pub static UNDEFINED_ROWS: Fault = Fault {
    events: &["export.workspace"],
    error_type: "TypeError",
    message: "Cannot read properties of undefined (reading 'rows')",
    stack: node!(
        "renderTable (/srv/app/src/export/markdown.ts:341:27)",
        "renderBlock (/srv/app/src/export/markdown.ts:112:14)",
        "async exportWorkspace (/srv/app/src/tasks/export.ts:64:5)"
    ),
    relapse: 1.0,
};

pub static MAIL_RATE_LIMIT: Fault = Fault {
    events: &["notify.email"],
    error_type: "RateLimitError",
    message: "Mail provider answered 429, retry after {n} s",
    stack: node!(
        "deliver (/srv/app/src/notify/mailer.ts:126:11)",
        "async handleEmail (/srv/app/src/tasks/email.ts:37:3)"
    ),
    relapse: 0.1,
};

pub static PAGE_DELETED: Fault = Fault {
    events: &["search.index_page", "search.embed_block"],
    error_type: "PageNotFoundError",
    message: "Page {id} was deleted before it was indexed",
    stack: node!(
        "loadPage (/srv/app/src/pages/store.ts:73:11)",
        "async indexPage (/srv/app/src/search/indexer.ts:81:16)"
    ),
    relapse: 1.0,
};

pub static WEBHOOK_RESET: Fault = Fault {
    events: &["webhook.deliver"],
    error_type: "Error",
    message: "read ECONNRESET {host}",
    stack: node!(
        "TLSWrap.onStreamRead (node:internal/stream_base_commons:218:20)",
        "async post (/srv/app/src/webhooks/client.ts:92:15)"
    ),
    relapse: 0.2,
};

pub static MISSING_CURRENCY: Fault = Fault {
    events: &["billing.invoice"],
    error_type: "KeyError",
    message: "'currency'",
    stack: r#"Traceback (most recent call last):
  File "/srv/billing/.venv/lib/python3.12/site-packages/celery/app/trace.py", line 453, in trace_task
    R = retval = fun(*args, **kwargs)
  File "/srv/billing/tasks/invoice.py", line 48, in issue_invoice
    total = sum_lines(invoice)
  File "/srv/billing/pricing/totals.py", line 21, in sum_lines
    rate = rates[line["currency"]]
{error}"#,
    relapse: 1.0,
};

pub static DEADLOCK: Fault = Fault {
    events: &["calendar.sync"],
    error_type: "java.lang.IllegalStateException",
    message: "Sync {id} failed",
    stack: "{error}
\tat com.example.calendar.SyncJob.run(SyncJob.java:58)
\tat java.base/java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1144)
\tat java.base/java.lang.Thread.run(Thread.java:1583)
Caused by: org.postgresql.util.PSQLException: ERROR: deadlock detected
\tat org.postgresql.core.v3.QueryExecutorImpl.receiveErrorResponse(QueryExecutorImpl.java:2725)
\tat org.postgresql.jdbc.PgPreparedStatement.executeUpdate(PgPreparedStatement.java:155)
\tat com.example.calendar.EventStore.upsert(EventStore.java:162)
\tat com.example.calendar.SyncJob.run(SyncJob.java:55)
\t... 2 more",
    relapse: 0.05,
};

pub static WORKER_LOST: Fault = Fault {
    events: &["export.workspace", "export.pdf"],
    error_type: "WorkerLostError",
    message: "Worker {host} exited with signal 9",
    stack: "",
    relapse: 0.3,
};
