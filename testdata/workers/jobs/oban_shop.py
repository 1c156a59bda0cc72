"""The shop on Oban's Python port."""

import asyncio
import os
import sys
from pathlib import Path

from oban import Job, Oban, worker
from oban.schema import install


class GatewayTimeout(Exception):
    pass


class RangeError(Exception):
    pass


@worker(queue="billing", max_attempts=2)
class Charge:
    async def process(self, job: Job) -> None:
        charge(job.args["order"], job.args["account"])

    def backoff(self, _job: Job) -> int:
        return 0


def charge(order: int, account: int) -> None:
    if order % 3 == 0:
        raise RangeError(f"no exponent for the currency of order {order}")
    if not Path("gateway-is-back").exists():
        raise GatewayTimeout(f"the gateway timed out on order {order}")
    with Path("charged").open("a") as charged:
        charged.write(f"{order} {account}\n")


async def main(command: str, argument: str = "") -> None:
    pool = await Oban.create_pool(os.environ["STORE"])
    if command == "work":
        async with Oban(pool=pool, queues={"billing": 20}):
            await asyncio.Event().wait()
    elif command == "send":
        await install(pool)
        orders = [Charge.new({"order": order, "account": 2**53 + 1}) for order in range(int(argument))]
        await Oban(pool=pool).enqueue_many(orders)
    else:
        await Oban(pool=pool).retry_job(int(argument))
    await pool.close()


asyncio.run(main(*sys.argv[1:]))
