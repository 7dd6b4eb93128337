"""Every AMQP type comes out as it went in."""

import uuid

import proton
import pytest
from proton import UNDESCRIBED, Array, Data, Described, Message, symbol

SIMPLE = [
    None,
    True,
    False,
    *(proton.ubyte(n) for n in (0, 255)),
    *(proton.ushort(n) for n in (0, 2**16 - 1)),
    *(proton.uint(n) for n in (0, 255, 2**32 - 1)),
    *(proton.ulong(n) for n in (0, 255, 2**64 - 1)),
    *(proton.byte(n) for n in (-128, 127)),
    *(proton.short(n) for n in (-(2**15), 2**15 - 1)),
    *(proton.int32(n) for n in (-(2**31), -1, 2**31 - 1)),
    *(-(2**63), -1, 2**63 - 1),
    *(proton.float32(n) for n in (1.5, float("-inf"))),
    *(-0.0, 5e-324, float("nan")),
    proton.decimal32(0x318007CB),
    proton.decimal64(0x31800000000007CB),
    proton.decimal128(bytes.fromhex("303c00000000000000000000000007cb")),
    *(proton.char(c) for c in "a\U0001f600"),
    *(proton.timestamp(n) for n in (-1, 1_700_000_000_000)),
    uuid.UUID(int=7),
    *(b"", b"\0\xff", bytes(256)),
    *("", "Zürich \U0001f600", "x" * 256),
    *(symbol(""), symbol("a:b"), symbol("s" * 256)),
]

COMPOUND = [
    [],
    SIMPLE,
    {},
    {"a": [1, {"b": None}], symbol("a:b"): 1, proton.ulong(7): 2, uuid.UUID(int=7): 3},
    {str(n): n for n in range(200)},
    Array(UNDESCRIBED, Data.INT),
    Array(UNDESCRIBED, Data.INT, *map(proton.int32, range(300))),
    Array(UNDESCRIBED, Data.BOOL, True, False),
    Array(UNDESCRIBED, Data.SYMBOL, symbol("a"), symbol("b")),
    Array(UNDESCRIBED, Data.LIST, [1], ["a", None]),
    Array(UNDESCRIBED, Data.ARRAY, Array(UNDESCRIBED, Data.STRING, "a"), Array(UNDESCRIBED, Data.LONG, 1)),
    Array(symbol("example:url"), Data.STRING, "a", "b"),
    Described(symbol("example:point"), [1.0, 2.0]),
    Described(proton.ulong(0x1234_0000_0001), [Described(symbol("example:inner"), None)]),
]


def encoded(value):
    """Python's == tells neither one integer type from another, nor NaN from itself."""
    data = Data()
    data.put_object(value)
    return data.encode()


@pytest.fixture
def round_trip(connection, queue):
    sender, receiver = connection.create_sender(queue), connection.create_receiver(queue, name="in")

    def round_trip(message):
        sender.send(message)
        received = receiver.receive()
        receiver.accept()
        return received

    return round_trip


def test_every_type_as_a_body(round_trip):
    for value in SIMPLE + COMPOUND:
        assert encoded(round_trip(Message(body=value)).body) == encoded(value), value


def test_every_simple_type_as_a_property(round_trip):
    properties = {f"p{i}": value for i, value in enumerate(SIMPLE)}
    assert encoded(round_trip(Message(properties=properties)).properties) == encoded(properties)


def test_every_type_as_an_annotation(round_trip):
    annotations = {symbol(f"x-opt-{i}"): value for i, value in enumerate(SIMPLE + COMPOUND)}
    assert encoded(round_trip(Message(annotations=annotations)).annotations) == encoded(annotations)


@pytest.mark.parametrize("value", ["text", b"\0\xff", uuid.UUID(int=7), proton.ulong(2**64 - 1)])
def test_every_type_of_id(round_trip, value):
    received = round_trip(Message(id=value, correlation_id=value))
    assert (received.id, received.correlation_id) == (value, value)


@pytest.mark.parametrize("body", [bytes(range(256)) * 10_000, [1, "a"]], ids=["data", "sequence"])
def test_other_body_sections(round_trip, body):
    received = round_trip(Message(body=body, inferred=True))
    assert received.inferred
    assert received.body == body


def test_header_and_properties(round_trip):
    fields = {
        "durable": True,
        "priority": 200,
        "user_id": b"someone",
        "address": "anywhere",
        "subject": "order",
        "reply_to": "topic://replies",
        "content_type": "text/csv",
        "content_encoding": "gzip",
        "expiry_time": 4_000_000_000.0,
        "creation_time": 1_700_000_000.5,
        "group_id": "eu",
        "group_sequence": 7,
        "reply_to_group_id": "us",
    }
    received = round_trip(Message(ttl=600, instructions={symbol("x-opt-hop"): 1}, **fields))
    assert {field: getattr(received, field) for field in fields} == fields
    assert 0 < received.ttl <= 600
    assert not received.instructions, "delivery annotations are for one hop"
