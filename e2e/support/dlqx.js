import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** Starts a `dlqx` command that serves, on a free port. */
export async function serve(profile, args, env) {
  const binary = fileURLToPath(new URL(`../../target/${profile}/dlqx`, import.meta.url));
  const child = spawn(binary, [...args, '--listen', '127.0.0.1:0'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const [greeting] = await Promise.race([once(createInterface(child.stdout), 'line'), exited]);
  if (typeof greeting !== 'string') throw new Error('dlqx did not start');
  const stop = async () => {
    child.kill();
    await exited;
  };
  return { url: greeting.split(' ').at(-1), pid: child.pid, stop };
}
