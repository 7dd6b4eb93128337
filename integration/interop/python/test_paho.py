"""Eclipse Paho, in each MQTT version and transport."""

import json
import socket
from queue import Queue

import pytest
from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

import broker
from broker import PATIENCE, name

VERSIONS = [mqtt.MQTTv31, mqtt.MQTTv311, mqtt.MQTTv5]


def properties(packet, **values):
    result = Properties(packet)
    for key, value in values.items():
        setattr(result, key, value)
    return result


class Client:
    """Paho's client, with calls that wait for the broker's answer."""

    def __init__(self, version=mqtt.MQTTv5, transport="tcp", session=None, will=None):
        options, connect = {"clean_session": not session}, {}
        if version == mqtt.MQTTv5:
            lasting = properties(PacketTypes.CONNECT, SessionExpiryInterval=600 if session else 0)
            options, connect = {}, {"clean_start": not session, "properties": lasting}
        self.paho = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2,
            session or name(),
            protocol=version,
            transport=transport,
            reconnect_on_failure=False,
            **options,
        )
        self.answers, self.messages = Queue(), Queue()
        self.paho.on_connect = lambda _client, _data, flags, *_: self.answers.put(flags)
        self.paho.on_subscribe = lambda _client, _data, _id, codes, _: self.answers.put(codes[0])
        self.paho.on_publish = lambda _client, _data, _id, code, _: self.answers.put(code)
        self.paho.on_message = lambda _client, _data, message: self.messages.put(message)
        if will:
            self.paho.will_set(*will)
        self.paho.connect(*broker.address("MQTT" if transport == "tcp" else "MQTT_WS"), **connect)
        self.paho.loop_start()
        self.resumed = self.answers.get(timeout=PATIENCE).session_present

    def subscribe(self, topic, qos=1):
        self.paho.subscribe(topic, qos)
        assert self.answers.get(timeout=PATIENCE) == qos
        return self

    def publish(self, topic, payload, qos=1, **options):
        self.paho.publish(topic, payload, qos, **options)
        return self.answers.get(timeout=PATIENCE)

    def take(self):
        return self.messages.get(timeout=PATIENCE)

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


@pytest.fixture
def client():
    clients = []

    def client(*args, **options):
        clients.append(Client(*args, **options))
        return clients[-1]

    yield client
    for each in clients:
        each.close()


@pytest.mark.parametrize("transport", ["tcp", "websockets"])
@pytest.mark.parametrize("version", VERSIONS)
def test_each_qos(client, version, transport):
    topic = name()
    subscriber, publisher = client(version, transport).subscribe(topic + "/#", 2), client(version, transport)
    for qos in range(3):
        payload = bytes(range(256)) * 300 * qos
        assert not publisher.publish(f"{topic}/é/{qos}", payload, qos).is_failure
        got = subscriber.take()
        assert (got.topic, got.qos, got.payload) == (f"{topic}/é/{qos}", qos, payload)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_session_and_retained_message_outlast_a_crash(client, version):
    topic, session = name(), name()
    client(version, session=session).subscribe(topic, 2).close()
    publisher = client(version)
    for n in range(3):
        publisher.publish(topic, n, 2, retain=True)
    broker.request("CONTROL", "POST", "/crash")

    back = client(version, session=session)
    assert back.resumed
    assert [back.take().payload for _ in range(3)] == [b"0", b"1", b"2"]
    retained = client(version).subscribe(topic).take()
    assert (retained.payload, retained.retain) == (b"2", True)


def test_will(client):
    topic = name()
    watcher = client().subscribe(topic)
    client(will=(topic, "left", 1)).close()
    client(will=(topic, "lost", 1)).paho.socket().shutdown(socket.SHUT_RDWR)
    assert watcher.take().payload == b"lost"


def test_properties(client):
    topic = name()
    values = {
        "ContentType": "text/plain",
        "PayloadFormatIndicator": 1,
        "ResponseTopic": "replies/7",
        "CorrelationData": b"\0\xff",
        "UserProperty": [("a", "1"), ("b", "é"), ("a", "2")],
    }
    both = client().subscribe(topic)
    both.publish(topic, "a", properties=properties(PacketTypes.PUBLISH, **values))
    got = both.take().properties
    assert {key: getattr(got, key) for key in values} == values


def test_full_queue_refuses(client):
    topic = "_P2P/QUE/" + broker.create_queue(maxMsgSpoolUsage=1)
    publisher = client()
    assert [str(publisher.publish(topic, bytes(700_000))) for _ in range(2)] == ["Success", "Quota exceeded"]


def test_proton_map_is_json(client, connection):
    topic = name()
    subscriber = client().subscribe(topic)
    order = {"id": 7, "lines": [{"item": "thé", "price": 9.5}], "note": None}
    broker.send(connection, "topic://" + topic, order, properties={"paid": True})
    got = subscriber.take()
    assert json.loads(got.payload) == order
    assert (got.properties.ContentType, got.properties.UserProperty) == ("application/json", [("paid", "true")])
