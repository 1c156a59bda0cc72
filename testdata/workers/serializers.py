"""Prints one order in hex for each of Confluent's serializers. It takes a schema registry's URL and a name for the subjects."""

import importlib
import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

url, name = sys.argv[1:]
registry = SchemaRegistryClient({"url": url, "timeout": 120})


def context(kind: str) -> SerializationContext:
    return SerializationContext(f"{name}-{kind}", MessageField.VALUE)


def record(name: str, **fields: Any) -> str:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "namespace": "shop", "name": name, "fields": listed})


def avro() -> bytes:
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    schema = Schema(record("Order", order="long", price=price, note=["null", "string"], card="string"), "AVRO")
    order = {"order": 9007199254740993, "price": Decimal("1.10"), "note": "by avro", "card": "card-1"}
    return AvroSerializer(registry, schema)(order, context("avro"))


def protobuf() -> bytes:
    """Of a message that is not its file's first, and that uses one of another file."""
    Path("payment.proto").write_text('syntax = "proto3"; package shop; message Payment { string card = 1; }')
    Path("order.proto").write_text(
        'syntax = "proto3"; package shop; import "payment.proto"; message Other {} '
        "message Orders { message Order { int64 order = 1; string the_note = 2; Payment payment = 3; } }"
    )
    protoc.main(["protoc", "--proto_path=.", "--python_out=.", "payment.proto", "order.proto"])
    sys.path.append(".")
    message = importlib.import_module("order_pb2").Orders.Order
    order = message(order=9007199254740993, the_note="by protobuf", payment={"card": "card-2"})
    return ProtobufSerializer(message, registry)(order, context("protobuf"))


def json_schema() -> bytes:
    order = {"order": 9007199254740993, "note": "by json", "card": "card-3"}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Order", "type": "object"}
    return JSONSerializer(json.dumps(schema), registry)(order, context("json"))


for serialize in [avro, protobuf, json_schema]:
    print(serialize().hex())
