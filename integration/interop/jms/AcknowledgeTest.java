import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AcknowledgeTest extends JmsFixture {
    // Qpid's own session modes.
    private static final int NO_ACKNOWLEDGE = 100;
    private static final int INDIVIDUAL_ACKNOWLEDGE = 101;

    @ParameterizedTest
    @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE, NO_ACKNOWLEDGE})
    void receivingIsEnough(int mode) throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        try (Session consuming = session(mode)) {
            assertEquals(List.of("a", "b"), drain(consuming.createConsumer(queue)));
        }
        assertEquals(0, depth(queue));
    }

    @Test
    void prefetchedMessagesAreNotRedeliveries() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        try (var first = session.createConsumer(queue)) {
            assertDelivery("a", 1, take(first));
        }
        var second = session.createConsumer(queue);
        assertDelivery("b", 1, take(second));
        assertDelivery("c", 1, take(second));
    }

    @Test
    void clientAcknowledgeCoversAllThatWasReceived() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        try (Session consuming = session(Session.CLIENT_ACKNOWLEDGE)) {
            var consumer = consuming.createConsumer(queue);
            Message first = take(consumer);
            take(consumer);
            first.acknowledge();
            take(consumer);
        }
        assertEquals(1, depth(queue));
        assertDelivery("c", 2, take(session.createConsumer(queue)));
    }

    @Test
    void closingAConsumerKeepsWhatItReceivedForTheSession() throws Exception {
        Queue queue = queue(Map.of("accessType", "non-exclusive"));
        send(queue, "a", "b");
        try (Session consuming = session(Session.CLIENT_ACKNOWLEDGE)) {
            Message first;
            try (var consumer = consuming.createConsumer(queue)) {
                first = take(consumer);
            }
            assertDelivery("b", 1, take(session.createConsumer(queue)));
            first.acknowledge();
        }
        eventually("the queue is empty", () -> depth(queue) == 0);
    }

    @Test
    void individualAcknowledgeCoversOneMessage() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        try (Session consuming = session(INDIVIDUAL_ACKNOWLEDGE)) {
            var consumer = consuming.createConsumer(queue);
            take(consumer);
            take(consumer).acknowledge();
        }
        assertEquals(List.of("a", "c"), drain(queue));
    }

    @Test
    void recoverStartsAgainAtTheFirstUnacknowledged() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        try (Session consuming = session(Session.CLIENT_ACKNOWLEDGE)) {
            var consumer = consuming.createConsumer(queue);
            take(consumer).acknowledge();
            take(consumer);
            consuming.recover();
            assertDelivery("b", 2, take(consumer));
            Message last = take(consumer);
            assertDelivery("c", 1, last);
            last.acknowledge();
        }
        assertEquals(0, depth(queue));
    }

    @Test
    void listenerThatThrowsGetsTheMessageAgain() throws Exception {
        Queue queue = queue();
        send(queue, "a");
        var seen = new LinkedBlockingQueue<Message>();
        var calls = new AtomicInteger();
        session.createConsumer(queue).setMessageListener(message -> {
            seen.add(message);
            if (calls.incrementAndGet() == 1) {
                throw new IllegalArgumentException("not this time");
            }
        });
        assertEquals("a", text(take(seen)));
        assertEquals("a", text(take(seen)));
        eventually("the queue is empty", () -> depth(queue) == 0);
    }

    @Test
    void rejectedMessageIsDead() throws Exception {
        Queue dead = queue();
        Queue queue = queue(Map.of("deadMsgQueue", dead.getQueueName()));
        send(queue, "a");
        Message message = take(session(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue));
        message.setIntProperty("JMS_AMQP_ACK_TYPE", 2);
        message.acknowledge();
        assertEquals("a", text(take(session.createConsumer(dead))));
        assertEquals(0, depth(queue));
    }

    @Test
    void consumersWithoutPrefetchTakeOnlyWhatTheyAskFor() throws Exception {
        Queue queue = queue(Map.of("accessType", "non-exclusive"));
        var one = session(Session.AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=0").createConsumer(queue);
        var other = session(Session.AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=0").createConsumer(queue);
        assertNull(one.receive(1));
        send(queue, "a", "b", "c");
        assertDelivery("a", 1, take(other));
        assertDelivery("b", 1, take(other));
        assertEquals(List.of("c"), drain(one));
    }

    @Test
    void exclusiveQueuePassesToTheNextConsumer() throws Exception {
        Queue queue = queue();
        Session active = session(Session.CLIENT_ACKNOWLEDGE);
        var first = active.createConsumer(queue);
        var standby = session.createConsumer(queue);
        send(queue, "a", "b");
        assertEquals(List.of(), drain(standby));
        assertEquals(List.of("a", "b"), drain(first));
        active.close();
        assertDelivery("a", 2, take(standby));
        assertDelivery("b", 2, take(standby));
    }
}
