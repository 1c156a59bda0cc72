"""A Dramatiq worker that sends three orders and tries each twice. It fails until there is a file `gateway-is-back`."""

import os
import threading
from pathlib import Path

import dramatiq
from dramatiq.brokers.rabbitmq import RabbitmqBroker

broker = RabbitmqBroker(url=os.environ["BROKER"], confirm_delivery=True)
dramatiq.set_broker(broker)


@dramatiq.actor(queue_name="billing", max_retries=1, min_backoff=10, max_backoff=20)
def charge(order: int) -> None:
    if not Path("gateway-is-back").exists():
        raise TimeoutError(f"no answer for order {order}")
    with open("charged", "a") as charged:
        print(order, file=charged)


for order in range(3):
    charge.send(order)
dramatiq.Worker(broker, worker_threads=1, worker_timeout=50).start()
threading.Event().wait()
