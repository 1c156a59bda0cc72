"""A Celery worker on the SQS queue whose URL it is given. It sends three orders, and fails until there is a file
`gateway-is-back`. The queue's redrive policy then gives them up."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

from celery import Celery

url = sys.argv[1]
app = Celery("shop", broker=f"sqs://testkey:testsecret@{urlsplit(url).netloc}")
queue = {"url": url, "access_key_id": "testkey", "secret_access_key": "testsecret"}
app.conf.update(
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    task_default_queue="billing",
    broker_transport_options={"is_secure": False, "wait_time_seconds": 1, "predefined_queues": {"billing": queue}},
)


@app.task(name="billing.charge")
def charge(order: int, card: str) -> None:
    if not Path("gateway-is-back").exists():
        raise TimeoutError(f"no answer for order {order}")
    with open("charged", "a") as charged:
        print(order, file=charged)


for order in range(3):
    charge.delay(order, card=f"card-{order}")
quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
app.worker_main(["worker", "--pool=solo", "--loglevel=INFO", "--logfile=logs/worker.log", *quiet])
