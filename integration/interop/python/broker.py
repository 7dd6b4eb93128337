"""The broker that suites_test.go started, and helpers for talking to it."""

import base64
import http.client
import itertools
import json
import os

from proton import Message
from proton.reactor import LinkOption

PATIENCE = 30  # seconds, for something that should happen at once

_names = itertools.count()


def address(service):
    host, port = os.environ["INTEROP_" + service].split(":")
    return host, int(port)


def name():
    return f"python{next(_names)}"


def request(service, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(*address(service), timeout=PATIENCE)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        content = response.read()
    finally:
        connection.close()
    assert response.status == 200, content
    return content


def manage(method, api, path, body=None):
    credentials = base64.b64encode(f"admin:{os.environ['INTEROP_ADMIN_PASSWORD']}".encode()).decode()
    path = f"/SEMP/v2/{api}/msgVpns/default{path}"
    return json.loads(
        request("ADMIN", method, path, body and json.dumps(body), {"Authorization": "Basic " + credentials})
    )


def create_queue(**attributes):
    queue = name()
    usable = {"ingressEnabled": True, "egressEnabled": True, "permission": "consume"}
    manage("PUT", "config", "/queues/" + queue, usable | attributes)
    return queue


def depth(queue):
    return manage("GET", "monitor", "/queues/" + queue)["collections"]["msgs"]["count"]


def send(connection, to, *bodies, **fields):
    sender = connection.create_sender(to, name=name())
    for body in bodies:
        sender.send(Message(body=body, durable=True, **fields))
    sender.close()


def drain(receiver):
    """Accepts all that the broker has for a receiver, and returns the bodies."""
    receiver.link.drain(1000)
    receiver.connection.wait(lambda: receiver.link.credit == 0)
    receiver.link.drain_mode = False
    bodies = [receiver.receive().body for _ in range(receiver.fetcher.has_message)]
    while receiver.fetcher.unsettled:
        receiver.accept()
    return bodies


class Link(LinkOption):
    """Sets attributes of a link before it attaches."""

    def __init__(self, **attributes):
        self.attributes = attributes

    def apply(self, link):
        for attribute, value in self.attributes.items():
            setattr(link, attribute, value)
