import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { serve } from './dlqx.js';

const archive = (cell) => `kind = "archive", url = "${cell}"`;

/** A temporary folder with archives, a configuration, an HTTP destination and a running `dlqx`. */
export class Site {
  folder = mkdtempSync(join(tmpdir(), 'dlqx-e2e-'));
  environment = {
    PATH: process.env.PATH,
    HOME: this.folder,
    DLQX_LOG: 'dlqx=error',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'testkey',
    AWS_SECRET_ACCESS_KEY: 'testsecret',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9000',
  };
  #closers = [];
  /** The task ids that the HTTP destination has been sent. */
  received = [];
  workerStatus = 200;
  bodies = [];
  #mayAnswer = Promise.resolve();
  worker = createServer(async (request, response) => {
    this.bodies.push(await text(request));
    this.received.push(decodeURIComponent(request.headers['dlqx-task-id']));
    await this.#mayAnswer;
    response.writeHead(this.workerStatus).end();
  });

  /** The destination answers nothing until the returned function is called. */
  holdAnswers() {
    let release;
    this.#mayAnswer = new Promise((resolve) => (release = resolve));
    this.onClose(release);
    return release;
  }

  add(object, lines, cell = 'cell-1') {
    mkdirSync(dirname(join(this.folder, cell, object)), { recursive: true });
    writeFileSync(join(this.folder, cell, object), lines.join('\n'));
  }

  /** Writes the configuration and returns its path. `settings` is TOML that goes before the cells, and `lane` into each destination. */
  async configure({ cells = ['cell-1'], queueUrl, settings = '', cellKeys = '', lane = '', source = archive } = {}) {
    await once(this.worker.listen(0, '127.0.0.1'), 'listening');
    this.workerUrl = `http://127.0.0.1:${this.worker.address().port}/tasks`;
    const destination = queueUrl ? `kind = "sqs", queue_url = "${queueUrl}"` : `kind = "http", url = "${this.workerUrl}"`;
    const section = (cell) =>
      `[[cells]]\nenvironment = "prod"\nname = "${cell}"\nsource = { ${source(cell)} }\ndestination = { ${destination}${lane} }\n${cellKeys}`;
    const path = join(this.folder, 'dlqx.toml');
    writeFileSync(path, [settings, ...cells.map(section)].join('\n'));
    return path;
  }

  async start({ port, ...options } = {}) {
    return this.run(['serve', '--config', await this.configure(options)], port);
  }

  async run(args, port) {
    this.server = await serve('debug', args, this.environment, port);
    return this.server.url;
  }

  /** Starts a helper program, which ends with the site. */
  spawn(program, args, options) {
    const child = spawn(program, args, { stdio: 'ignore', env: this.environment, ...options });
    const ended = once(child, 'exit');
    this.onClose(() => child.kill() && ended);
    return child;
  }

  /** Serves on a loopback port, and returns it. */
  async listen(handler, port = 0) {
    const server = createServer(handler);
    await once(server.listen(port, '127.0.0.1'), 'listening');
    this.onClose(() => server.close().closeAllConnections());
    return server.address().port;
  }

  onClose(action) {
    this.#closers.unshift(action);
  }

  async close() {
    for (const action of this.#closers) await action();
    await this.server?.stop();
    this.worker.close();
    rmSync(this.folder, { recursive: true, maxRetries: 5 });
  }
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
