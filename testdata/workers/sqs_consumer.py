"""Consumes the SQS queue that it is given, and leaves a message that it fails on to the redrive policy.

It logs JSON to `logs/consumer.log`, or to the CloudWatch log group that it is given next.
A file `gateway-is-back` in the working folder fixes one of its three causes.
"""

import json
import sys
import time
from pathlib import Path

import boto3
import structlog


class LogStream:
    def __init__(self, group):
        self.client = boto3.client("logs")
        self.names = {"logGroupName": group, "logStreamName": "consumer"}
        self.client.create_log_group(logGroupName=group)
        self.client.create_log_stream(**self.names)

    def info(self, line):
        event = {"timestamp": int(time.time() * 1000), "message": line}
        self.client.put_log_events(logEvents=[event], **self.names)

    error = info


def exponent_of(currency):
    return {"EUR": 2}[currency]


def capture(order):
    if not Path("gateway-is-back").exists():
        raise TimeoutError(f"no answer for order {order}")


def charge(order, currency, amount):
    exponent_of(currency)
    if amount < 0:
        raise ValueError("the amount is negative")
    capture(order)
    with open("charged", "a") as charged:
        print(order, file=charged)


def consume(queue_url, output):
    log = structlog.wrap_logger(
        output,
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.dict_tracebacks,
            structlog.processors.JSONRenderer(),
        ],
    )
    sqs = boto3.client("sqs")
    while True:
        received = sqs.receive_message(QueueUrl=queue_url, MaxNumberOfMessages=10, WaitTimeSeconds=1)
        for message in received.get("Messages", []):
            handle(sqs, queue_url, message, log.bind(message_id=message["MessageId"]))


def handle(sqs, queue_url, message, log):
    receipt = {"QueueUrl": queue_url, "ReceiptHandle": message["ReceiptHandle"]}
    log.info("received")
    try:
        charge(**json.loads(message["Body"]))
    except (KeyError, TimeoutError, ValueError):
        log.exception("could not charge")
        sqs.change_message_visibility(VisibilityTimeout=0, **receipt)
    else:
        sqs.delete_message(**receipt)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        consume(sys.argv[1], LogStream(sys.argv[2]))
    else:
        with open("logs/consumer.log", "a") as file:
            consume(sys.argv[1], structlog.WriteLogger(file))
