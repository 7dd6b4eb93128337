import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TransactionTest extends JmsFixture {
    private Session transacted;

    @BeforeEach
    void openTransactedSession() throws JMSException {
        transacted = session(Session.SESSION_TRANSACTED);
    }

    @Test
    void sendsAppearAtCommitAndNeverAfterRollback() throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        var subscriber = session.createConsumer(topic);
        send(transacted, queue, List.of("dropped"));
        send(transacted, topic, List.of("dropped"));
        transacted.rollback();
        send(transacted, queue, List.of("a", "b"));
        send(transacted, topic, List.of("c"));
        assertEquals(List.of(), drain(queue));
        assertEquals(List.of(), drain(subscriber));

        transacted.commit();
        assertEquals(List.of("a", "b"), drain(queue));
        assertEquals(List.of("c"), drain(subscriber));
    }

    @Test
    void rollbackRedeliversInOrderAndCounts() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        var consumer = transacted.createConsumer(queue);
        for (int count = 1; count <= 4; count++) {
            transacted.rollback();
            assertDelivery("a", count, take(consumer));
            assertDelivery("b", count, take(consumer));
        }
        transacted.commit();
        assertEquals(0, depth(queue));
    }

    @Test
    void rollbackDoesNotCountWhatWasOnlyPrefetched() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b", "c");
        var consumer = transacted.createConsumer(queue);
        take(consumer);
        transacted.rollback();
        assertDelivery("a", 2, take(consumer));
        assertDelivery("b", 1, take(consumer));
        assertDelivery("c", 1, take(consumer));
    }

    @Test
    void receiveAndSendCommitTogether() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(in, "a");
        var consumer = transacted.createConsumer(in);
        var producer = transacted.createProducer(out);
        producer.send(take(consumer));
        transacted.rollback();
        assertEquals(List.of(1, 0), List.of(depth(in), depth(out)));
        producer.send(take(consumer));
        transacted.commit();
        assertEquals(0, depth(in));
        assertEquals(List.of("a"), drain(out));
    }

    @Test
    void transactionOutlivesItsConsumer() throws Exception {
        Queue queue = queue();
        send(queue, "a", "b");
        try (var consumer = transacted.createConsumer(queue)) {
            take(consumer);
        }
        transacted.commit();
        try (var consumer = transacted.createConsumer(queue)) {
            assertDelivery("b", 1, take(consumer));
        }
        transacted.rollback();
        assertDelivery("b", 2, take(session.createConsumer(queue)));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingRollsBack(boolean wholeConnection) throws Exception {
        Queue queue = queue();
        send(queue, "a");
        Connection connection = connect();
        Session closing = connection.createSession(Session.SESSION_TRANSACTED);
        take(closing.createConsumer(queue));
        send(closing, queue, List.of("dropped"));
        (wholeConnection ? connection : closing).close();

        assertEquals(1, depth(queue));
        assertDelivery("a", 2, take(session.createConsumer(queue)));
    }

    @Test
    void refusedCommitRollsAllOfItBack() throws Exception {
        Queue in = queue();
        Queue out = queue();
        Queue small = queue(Map.of("maxMsgSpoolUsage", 1));
        send(in, "a");
        var consumer = transacted.createConsumer(in);
        take(consumer);
        send(transacted, out, List.of("dropped"));
        send(transacted, small, Collections.nCopies(3, "x".repeat(500_000)));
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        assertEquals(List.of(1, 0, 0), List.of(depth(in), depth(out), depth(small)));

        assertDelivery("a", 2, take(consumer));
        send(transacted, out, List.of("kept"));
        transacted.commit();
        assertEquals(0, depth(in));
        assertEquals(List.of("kept"), drain(out));
    }

    /** Qpid does not wait for a transacted send, so only the commit can tell the application. */
    @Test
    void sendToMissingQueueFailsTheCommit() throws Exception {
        Queue queue = queue();
        var producer = transacted.createProducer(null);
        producer.send(queue, transacted.createTextMessage("dropped"));
        producer.send(transacted.createQueue(name()), transacted.createTextMessage("lost"));
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        assertEquals(0, depth(queue));
    }

    @Test
    void transactionOverTheProfilesLimitIsRefusedWhole() throws Exception {
        int limit = 256;
        String user = name();
        Broker.configure("/clientProfiles/" + user,
            Map.of("allowGuaranteedMsgSendEnabled", true, "allowTransactedSessionsEnabled", true, "maxMsgsPerTransaction", limit));
        Broker.configure("/clientUsernames/" + user, Map.of("enabled", true, "password", "secret", "clientProfileName", user));
        Session limited = connect("jms.username=" + user, "jms.password=secret").createSession(Session.SESSION_TRANSACTED);
        Queue queue = queue();
        send(limited, queue, numbers(limit + 1));
        assertThrows(TransactionRolledBackException.class, limited::commit);
        assertEquals(0, depth(queue));
        send(limited, queue, numbers(limit));
        limited.commit();
        assertEquals(numbers(limit), drain(queue));
    }

    @Test
    void messageThatIsAlwaysRolledBackDies() throws Exception {
        Queue dead = queue();
        Queue queue = queue(Map.of("maxRedeliveryCount", 2, "deadMsgQueue", dead.getQueueName()));
        send(queue, "poison", "next");
        var consumer = transacted.createConsumer(queue);
        for (int count = 1; count <= 3; count++) {
            assertDelivery("poison", count, take(consumer));
            transacted.rollback();
        }
        assertDelivery("next", 1, take(consumer));
        assertEquals("poison", text(take(session.createConsumer(dead))));
    }

    @Test
    void sessionsOfOneConnectionAreIndependent() throws Exception {
        Queue queue = queue();
        Connection connection = connect();
        Session one = connection.createSession(Session.SESSION_TRANSACTED);
        Session other = connection.createSession(Session.SESSION_TRANSACTED);
        send(one, queue, List.of("dropped"));
        send(other, queue, List.of("kept"));
        other.commit();
        one.rollback();
        one.commit();
        assertEquals(List.of("kept"), drain(queue));
    }

    /** Qpid declares the next transaction without waiting for the commit, which must not count as one more. */
    @Test
    void asManySessionsAsTheProfileAllowsCanCommit() throws Exception {
        String user = name();
        Broker.configure("/clientProfiles/" + user,
            Map.of("allowGuaranteedMsgSendEnabled", true, "allowTransactedSessionsEnabled", true, "maxTransactedSessionCount", 1));
        Broker.configure("/clientUsernames/" + user, Map.of("enabled", true, "password", "secret", "clientProfileName", user));
        Connection connection = connect("jms.username=" + user, "jms.password=secret");
        Session only = connection.createSession(Session.SESSION_TRANSACTED);
        String reason = assertThrows(JMSException.class, () -> connection.createSession(Session.SESSION_TRANSACTED)).getMessage();
        assertTrue(reason.contains("amqp:resource-limit-exceeded"), reason);
        Queue queue = queue();
        for (String text : numbers(20)) {
            send(only, queue, List.of(text));
            only.commit();
        }
        assertEquals(numbers(20), drain(queue));
    }

    @Test
    void subscribersRollBackToo() throws Exception {
        Topic topic = topic();
        var subscribers = List.of(transacted.createConsumer(topic), transacted.createSharedDurableConsumer(topic, name()));
        send(topic, "a");
        for (int count = 1; count <= 2; count++) {
            transacted.rollback();
            for (var subscriber : subscribers) {
                assertDelivery("a", count, take(subscriber));
            }
        }
        transacted.commit();
        for (var subscriber : subscribers) {
            assertEquals(List.of(), drain(subscriber));
        }
    }
}
