import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

class ConnectionTest extends JmsFixture {
    @Test
    void clientIdBelongsToOneConnectionAtATime() throws Exception {
        String clientId = "jms.clientID=" + name();
        try (Connection first = connect(clientId)) {
            assertThrows(InvalidClientIDException.class, () -> connect(clientId));
            assertEquals(List.of(), drain(first.createSession().createConsumer(queue())), "the first is undisturbed");
        }
        assertEquals(clientId, "jms.clientID=" + connect(clientId).getClientID());
    }

    @Test
    void passwordIsChecked() throws Exception {
        String user = name();
        Broker.configure("/clientUsernames/" + user, Map.of("enabled", true, "password", "sésame"));
        Queue owned = queue(Map.of("owner", user, "permission", "no-access"));
        send(owned, "a");
        assertThrows(JMSSecurityException.class, () -> session.createConsumer(owned));

        var factory = new JmsConnectionFactory(Broker.AMQP);
        assertThrows(JMSSecurityException.class, () -> factory.createConnection(user, "wrong").start());
        try (JMSContext context = factory.createContext(user, "sésame")) {
            assertEquals("a", context.createConsumer(owned).receiveBody(String.class, PATIENCE));
        }
    }

    @Test
    void missingQueueIsAnInvalidDestination() throws Exception {
        Queue missing = session.createQueue(name());
        assertThrows(InvalidDestinationException.class, () -> session.createProducer(missing));
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(missing));
        assertThrows(InvalidDestinationException.class, () -> session.createBrowser(missing).getEnumeration());

        send(queue(missing.getQueueName(), Map.of()), "a");
        assertEquals(List.of("a"), drain(missing));
    }

    @Test
    void listenerHearsThatItsQueueWasDeleted() throws Exception {
        Queue queue = queue();
        Connection connection = connect();
        var exceptions = new LinkedBlockingQueue<JMSException>();
        connection.setExceptionListener(exceptions::add);
        connection.createSession().createConsumer(queue).setMessageListener(message -> {});
        Broker.manage("DELETE", "config", path(queue), Map.of());
        String reason = take(exceptions).getMessage();
        assertTrue(reason.contains("amqp:resource-deleted"), reason);
    }

    @Test
    void stoppedConnectionDeliversOnceStarted() throws Exception {
        Queue queue = queue();
        Connection connection = connect();
        var consumer = connection.createSession().createConsumer(queue);
        connection.stop();
        send(queue, "a");
        assertNull(consumer.receiveNoWait());
        connection.start();
        assertDelivery("a", 1, take(consumer));
    }

    @Test
    void webSocket() throws Exception {
        Queue queue = queue();
        Session overWebSocket = connectTo("amqpws://" + Broker.variable("AMQP_WS")).createSession();
        var texts = List.of("a", "x".repeat(2_000_000));
        send(overWebSocket, queue, texts);
        assertTrue(texts.equals(drain(overWebSocket.createConsumer(queue))));
    }
}
