import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Starts a `dlqx` command that serves, by default on a free port. */
export async function serve(profile, args, env, port = 0) {
  const options = { env, stdio: ['ignore', 'pipe', 'inherit'] };
  const child = spawn(process.env.DLQX_TEST_BINARY ?? inRepository(`target/${profile}/dlqx`), [...args, '--listen', `127.0.0.1:${port}`], options);
  const exited = once(child, 'exit');
  const [greeting] = await Promise.race([once(createInterface(child.stdout), 'line'), exited]);
  if (typeof greeting !== 'string') throw new Error('dlqx did not start');
  const stop = async () => {
    child.kill();
    await exited;
  };
  return { url: greeting.split(' ').at(-1), pid: child.pid, stop };
}
