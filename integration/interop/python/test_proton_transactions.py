import pytest
from proton import Message
from proton.handlers import TransactionHandler

from broker import create_queue, depth, drain, send


class Transaction(TransactionHandler):
    """Proton's transaction, with calls that wait for the coordinator's answer."""

    def __init__(self, connection, **options):
        self.connection, self.answer = connection, None
        self.work = connection.container.declare_transaction(connection.conn, self, **options)
        assert self.wait() == "declared"

    def wait(self):
        self.connection.wait(lambda: self.answer)
        answer, self.answer = self.answer, None
        return answer

    def send(self, sender, body):
        delivery = self.work.send(sender.link, Message(body=body, durable=True))
        self.connection.wait(lambda: delivery.remote_state)

    def take(self, receiver):
        message = receiver.receive()
        self.work.accept(receiver.fetcher.unsettled.popleft())
        self.connection.wait(lambda: self.connection.conn.transport.pending() == 0)
        return message

    def commit(self):
        self.work.commit()
        return self.wait()

    def abort(self):
        self.work.abort()
        return self.wait()

    def on_transaction_declared(self, event):
        self.answer = "declared"

    def on_transaction_committed(self, event):
        self.answer = "committed"

    def on_transaction_aborted(self, event):
        self.answer = "aborted"

    def on_transaction_commit_failed(self, event):
        self.answer = "failed"


def test_transactions_on_one_link_are_independent(connection, queue):
    sender = connection.create_sender(queue)
    kept, dropped = Transaction(connection), Transaction(connection)
    for n in range(3):
        kept.send(sender, n)
        dropped.send(sender, -n)
    assert depth(queue) == 0
    assert (kept.commit(), dropped.abort()) == ("committed", "aborted")
    assert drain(connection.create_receiver(queue, name="in")) == [0, 1, 2]


@pytest.mark.parametrize("settled", [False, True])
def test_receive_and_send_commit_together(connection, queue, settled):
    out = create_queue()
    send(connection, queue, "a")
    receiver, sender = connection.create_receiver(queue), connection.create_sender(out)
    for end, answer, depths in (Transaction.abort, "aborted", (1, 0)), (Transaction.commit, "committed", (0, 1)):
        transaction = Transaction(connection, settle_before_discharge=settled)
        transaction.send(sender, transaction.take(receiver).body)
        assert end(transaction) == answer
        assert (depth(queue), depth(out)) == depths


def test_refused_commit_leaves_nothing(connection, queue):
    small = connection.create_sender(create_queue(maxMsgSpoolUsage=1))
    transaction = Transaction(connection)
    transaction.send(connection.create_sender(queue), "dropped")
    for _ in range(3):
        transaction.send(small, bytes(500_000))
    assert transaction.commit() == "failed"
    assert depth(queue) == 0


def test_closing_the_connection_rolls_back(connect, queue):
    connection = connect()
    send(connection, queue, "a")
    transaction = Transaction(connection)
    transaction.take(connection.create_receiver(queue, name="in"))
    transaction.send(connection.create_sender(queue), "dropped")
    connection.close()
    assert drain(connect().create_receiver(queue)) == ["a"]
