"""Settle modes, outcomes, filters, dynamic nodes and link stealing."""

import proton
import pytest
from proton import Delivery, Described, Message, symbol
from proton.handlers import MessagingHandler
from proton.reactor import AtMostOnce, Copy, DurableSubscription, Filter, Selector
from proton.utils import LinkDetached, SyncRequestResponse

import broker
from broker import Link, create_queue, depth, drain, name, send


def test_password_is_checked(connect):
    user = name()
    broker.manage("PUT", "config", "/clientUsernames/" + user, {"enabled": True, "password": "secret"})
    owned = create_queue(owner=user, permission="no-access")
    login = {"user": user, "allowed_mechs": "PLAIN", "allow_insecure_mechs": True}
    with pytest.raises(proton.ConnectionException, match="amqp:unauthorized-access"):
        connect(password="wrong", **login)
    with pytest.raises(LinkDetached, match="amqp:unauthorized-access"):
        connect(sasl_enabled=False).create_receiver(owned)
    assert drain(connect(password="secret", **login).create_receiver(owned)) == []


def test_unsettled_send_has_an_outcome(connection):
    sender = connection.create_sender(create_queue(maxMsgSize=100))
    assert sender.send(Message(body="a")).remote_state == Delivery.ACCEPTED
    refused = sender.send(Message(body="x" * 200), error_states=[])
    assert refused.remote_state == Delivery.REJECTED
    assert refused.remote.condition.name == "amqp:link:message-size-exceeded"


def test_presettled_both_ways(connection, queue):
    sender = connection.create_sender(queue, options=AtMostOnce())
    receiver = connection.create_receiver(queue, name="in", options=AtMostOnce())
    assert receiver.remote_snd_settle_mode == proton.Link.SND_SETTLED
    for n in range(100):
        sender.send(Message(body=n))
    assert [receiver.receive().body for _ in range(100)] == list(range(100))
    assert not receiver.fetcher.unsettled
    assert depth(queue) == 0


def test_receiver_settles_second(connection, queue):
    send(connection, queue, "a")
    modes = Link(snd_settle_mode=proton.Link.SND_UNSETTLED, rcv_settle_mode=proton.Link.RCV_SECOND)
    receiver = connection.create_receiver(queue, options=modes)
    receiver.receive()
    delivery = receiver.fetcher.unsettled[0]
    delivery.update(Delivery.ACCEPTED)
    connection.wait(lambda: delivery.settled)
    assert delivery.remote_state == Delivery.ACCEPTED
    assert depth(queue) == 0


def test_outcomes(connection):
    dead = create_queue()
    queue = create_queue(deadMsgQueue=dead)
    send(connection, queue, "a")
    receiver = connection.create_receiver(queue)
    assert receiver.receive().delivery_count == 0
    receiver.settle(Delivery.RELEASED)
    assert receiver.receive().delivery_count == 0
    receiver.fetcher.unsettled[0].local.failed = True
    receiver.settle(Delivery.MODIFIED)
    again = receiver.receive()
    assert (again.delivery_count, again.first_acquirer) == (1, False)
    receiver.reject()
    assert connection.create_receiver(dead).receive().body == "a"


def test_undeliverable_here_goes_to_another_link(connection):
    queue = create_queue(accessType="non-exclusive")
    send(connection, queue, "a")
    picky = connection.create_receiver(queue)
    picky.receive()
    picky.fetcher.unsettled[0].local.undeliverable = True
    picky.settle(Delivery.MODIFIED)
    assert drain(picky) == []
    assert connection.create_receiver(queue, name="other").receive().body == "a"


def test_smallest_frames(connect, queue):
    connection = connect(max_frame_size=512)
    body = "".join(map(str, range(20_000)))
    send(connection, queue, body)
    assert connection.create_receiver(queue).receive().body == body


def test_anonymous_relay(connection, queue):
    assert "ANONYMOUS-RELAY" in connection.conn.remote_offered_capabilities
    relay = connection.create_sender(None)
    relay.send(Message(address=queue, body="a"))
    assert relay.send(Message(address=name()), error_states=[]).remote.condition.name == "amqp:not-found"
    assert drain(connection.create_receiver(queue)) == ["a"]


def test_selector_and_browser(connection, queue):
    for n in range(4):
        send(connection, queue, n, properties={"n": proton.ubyte(n)})
    assert drain(connection.create_receiver(queue, name="browser", options=[Copy(), Selector("n > 0")])) == [1, 2, 3]
    receiver = connection.create_receiver(queue, options=Selector("n BETWEEN 1 AND 2"))
    receiver.remote_source.filter.next()
    assert list(receiver.remote_source.filter.get_object()) == ["selector"], "a filter in force is echoed"
    assert drain(receiver) == [1, 2]
    receiver.close()
    assert depth(queue) == 2


def test_no_local(connect):
    own, topic = connect(), "topic://" + name()
    no_local = Filter({symbol("no-local"): Described(symbol("apache.org:no-local-filter:list"), [])})
    receiver = own.create_receiver(topic, options=no_local)
    send(own, topic, "own")
    send(connect(), topic, "foreign")
    assert drain(receiver) == ["foreign"]


def test_durable_subscription_lasts_until_its_link_is_closed(connect):
    client, topic = name(), "topic://" + name()

    def attach():
        return connect(client).create_receiver(topic, name=client, options=DurableSubscription())

    attach().connection.close()
    send(connect(), topic, "away")
    receiver = attach()
    assert drain(receiver) == ["away"]
    receiver.close()
    receiver.connection.close()
    send(connect(), topic, "unheard")
    assert drain(attach()) == []


def test_dynamic_node_ends_with_its_link(connect):
    receiver, other = connect().create_receiver(dynamic=True), connect()
    address = receiver.remote_source.address
    send(other, address, "a")
    assert drain(receiver) == ["a"]
    receiver.close()
    with pytest.raises(LinkDetached, match="amqp:not-found"):
        other.create_sender(address)


def test_request_and_response(connection, queue):
    class Responder(MessagingHandler):
        def on_message(self, event):
            request = event.message
            relay.link.send(
                Message(address=request.reply_to, correlation_id=request.correlation_id, body=request.body * 2)
            )

    relay = connection.create_sender(None)
    responder = connection.create_receiver(queue, name="responder", handler=Responder())
    client = SyncRequestResponse(connection, queue)
    assert [client.call(Message(body=n)).body for n in (1, 2)] == [2, 4]
    responder.close()


def test_attaching_again_steals_the_link(connect, queue):
    """AMQP 1.0 §2.6.1: a link's name is unique between two containers, over all their connections."""
    client = name()
    send(connect(), queue, "a")
    first = connect(client).create_receiver(queue, name="link")
    first.receive()
    second = connect(client).create_receiver(queue, name="link")
    with pytest.raises(LinkDetached, match="amqp:link:stolen"):
        first.receive()
    assert second.receive().body == "a"
