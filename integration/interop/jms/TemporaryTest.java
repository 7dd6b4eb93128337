import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TemporaryTest extends JmsFixture {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void replyComesBackFromAnotherConnection(boolean onTopic) throws Exception {
        Queue requests = queue();
        Destination replies = onTopic ? session.createTemporaryTopic() : session.createTemporaryQueue();
        var consumer = session.createConsumer(replies);
        Message request = session.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        send(requests, request);

        Session responder = session(Session.AUTO_ACKNOWLEDGE);
        Destination replyTo = take(responder.createConsumer(requests)).getJMSReplyTo();
        assertEquals(replies, replyTo);
        send(responder, replyTo, List.of("pong"));
        responder.createProducer(null).send(replyTo, responder.createTextMessage("anonymous pong"));
        assertEquals(List.of("pong", "anonymous pong"), drain(consumer));
        assertThrows(InvalidDestinationException.class, () -> responder.createConsumer(replyTo));
    }

    @Test
    void temporaryQueueOutlivesItsConsumersAndItsSession() throws Exception {
        Connection connection = connect();
        Queue queue;
        try (Session creator = connection.createSession()) {
            queue = creator.createTemporaryQueue();
            send(queue, "a", "b");
            assertEquals("a", text(take(creator.createConsumer(queue))));
        }
        send(queue, "c");
        assertEquals(List.of("b", "c"), drain(connection.createSession().createConsumer(queue)));
    }

    /** Spring's and Camel's requesters put several consumers on one. */
    @Test
    void temporaryQueueTakesSeveralConsumers() throws Exception {
        Queue queue = session.createTemporaryQueue();
        var first = session.createConsumer(queue, "JMSCorrelationID = 'first'");
        var second = session.createConsumer(queue, "JMSCorrelationID = 'second'");
        for (String id : List.of("second", "first")) {
            Message reply = session.createTextMessage(id);
            reply.setJMSCorrelationID(id);
            send(queue, reply);
        }
        assertEquals(List.of("second"), drain(second));
        assertEquals(List.of("first"), drain(first));
    }

    @Test
    void temporaryTopicReachesEachSubscriber() throws Exception {
        Topic topic = session.createTemporaryTopic();
        assertNotEquals(topic, session.createTemporaryTopic());
        send(topic, "unheard");
        var subscribers = List.of(session.createConsumer(topic), session.createConsumer(topic));
        send(topic, "a");
        for (var subscriber : subscribers) {
            assertEquals(List.of("a"), drain(subscriber));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void temporaryQueueEnds(boolean withItsConnection) throws Exception {
        Connection connection = connect();
        TemporaryQueue queue = connection.createSession().createTemporaryQueue();
        Queue byName = session.createQueue(queue.getQueueName());
        send(byName, "a");
        if (withItsConnection) {
            connection.close();
        } else {
            queue.delete();
        }
        assertThrows(InvalidDestinationException.class, () -> send(byName, "b"));
    }
}
