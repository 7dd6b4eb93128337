import contextlib

import pytest
from proton.reactor import Container
from proton.utils import BlockingConnection

import broker


@pytest.fixture
def connect():
    """Opens Proton connections that end with the test."""
    with contextlib.ExitStack() as stack:

        def connect(container_id=None, **options):
            container = Container()
            container.container_id = container_id or broker.name()
            url = "amqp://{}:{}".format(*broker.address("AMQP"))
            connection = BlockingConnection(url, timeout=broker.PATIENCE, container=container, **options)
            stack.callback(connection.close)
            return connection

        yield connect


@pytest.fixture
def connection(connect):
    return connect()


@pytest.fixture
def queue():
    return broker.create_queue()
