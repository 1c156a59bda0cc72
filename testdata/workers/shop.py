"""A Celery application with three work queues, each with its dead-letter queue, and three causes of death.

`shop.py work` runs a worker, and `shop.py send` its tasks. A file `gateway-is-back` in the working folder fixes one cause.
"""

import os
import sys
from pathlib import Path

from celery import Celery
from kombu import Exchange, Queue

QUEUES = ["billing", "mail", "reports"]
DEAD = Exchange("dead", type="direct")

app = Celery("shop", broker=os.environ["BROKER"], backend=os.environ.get("BACKEND"))
app.conf.update(
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    worker_enable_remote_control=False,
    result_serializer=os.environ.get("RESULT_FORMAT", "json"),
    task_queues=[
        Queue(name, Exchange(name), name, queue_arguments={"x-dead-letter-exchange": "dead"}) for name in QUEUES
    ],
)


class GatewayTimeout(Exception):
    pass


def exponent_of(currency):
    return {"EUR": 2}[currency]


def capture(order):
    if not Path("gateway-is-back").exists():
        raise GatewayTimeout(f"no answer for order {order}")


@app.task(name="billing.charge", queue="billing")
def charge(order, currency):
    exponent_of(currency)
    capture(order)
    with open("charged", "a") as charged:
        print(order, file=charged)


@app.task(name="mail.send", queue="mail", autoretry_for=[ValueError], max_retries=1, default_retry_delay=0)
def send_mail(address):
    raise ValueError(f"{address} is no address")


def send():
    with app.connection_for_write() as connection:
        for name in QUEUES:
            Queue(f"{name}.dead", DEAD, name)(connection.channel()).declare()
    for order in range(12):
        charge.delay(order, currency="EUR")
    for order in range(100, 108):
        charge.delay(order, currency="CHF")
    for number in range(5):
        send_mail.apply_async([f"user{number}"], compression="gzip")


if __name__ == "__main__":
    if sys.argv[1] == "send":
        send()
    else:
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        app.worker_main(["worker", "--pool=solo", "--loglevel=INFO", "--logfile=logs/worker.log", *quiet])
