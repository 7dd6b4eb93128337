import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Isolated("it ends the broker that all tests share")
@Execution(ExecutionMode.SAME_THREAD)
class RestartTest extends JmsFixture {
    private static final String FAILOVER = "failover:(" + Broker.AMQP + ")?failover.maxReconnectDelay=100";
    private static final int PARTS = 10;

    @ParameterizedTest(name = "killed: {0}")
    @ValueSource(booleans = {false, true})
    void failoverUrlCarriesOn(boolean killed) throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        Connection connection = connectTo(FAILOVER + "&jms.clientID=" + name());
        Session lasting = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        var producer = lasting.createProducer(null);
        var consumers = List.of(lasting.createConsumer(queue), lasting.createDurableConsumer(topic, name()),
            lasting.createSharedDurableConsumer(topic, name()));
        var passing = lasting.createConsumer(topic);
        for (Destination to : List.of(queue, topic)) {
            producer.send(to, lasting.createTextMessage("before"));
        }
        for (var consumer : consumers) {
            assertDelivery("before", 1, take(consumer));
        }
        take(passing);

        if (killed) {
            Broker.crash();
        } else {
            Broker.restart();
        }
        for (Destination to : List.of(queue, topic)) {
            producer.send(to, lasting.createTextMessage("after"));
        }
        for (var consumer : consumers) {
            Message again = take(consumer);
            assertEquals("before", text(again));
            assertTrue(again.getJMSRedelivered(), "the application has seen it");
            assertEquals("after", text(take(consumer)));
        }
        assertEquals(List.of("after"), drain(passing));
    }

    @Test
    void temporaryQueueWorksAfterFailover() throws Exception {
        Session lasting = connectTo(FAILOVER).createSession();
        Queue replies = lasting.createTemporaryQueue();
        var consumer = lasting.createConsumer(replies);
        Broker.crash();
        send(lasting, replies, List.of("a"));
        assertEquals("a", text(take(consumer)));
    }

    @Test
    void transactionThatARestartCutIsRolledBack() throws Exception {
        Queue queue = queue();
        Connection connection = connectTo(FAILOVER);
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        var producer = transacted.createProducer(queue);
        producer.send(transacted.createTextMessage("dropped"));
        Broker.crash();
        connection.createSession(); // waits for the new connection
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        producer.send(transacted.createTextMessage("kept"));
        transacted.commit();
        assertEquals(List.of("kept"), drain(session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue)));
    }

    @Test
    void delayOutlastsACrash() throws Exception {
        Queue queue = queue();
        var producer = session.createProducer(queue);
        producer.setDeliveryDelay(3_600_000);
        producer.send(session.createTextMessage("in an hour"));
        send(queue, "now");
        Broker.crash();
        assertEquals(2, depth(queue));
        assertEquals(List.of("now"), drain(session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue)));
    }

    /**
     * Each of its transactions takes the number n from one queue, puts n + 1 back,
     * and sends PARTS copies of n to each of two others.
     */
    private final class Counter implements Callable<Boolean> {
        private final Queue number = queue();
        private final List<Queue> copies = List.of(queue(), queue());
        private final Semaphore commits = new Semaphore(0);
        private int checked;
        private int committed;

        Counter() throws Exception {
            send(number, "0");
        }

        /** Counts until the broker dies, and returns whether that was during a commit. */
        @Override
        public Boolean call() {
            boolean committing = false;
            try {
                Session transacted = session(Session.SESSION_TRANSACTED);
                var consumer = transacted.createConsumer(number);
                var producer = transacted.createProducer(null);
                for (Message taken = consumer.receive(PATIENCE); taken != null; taken = consumer.receive(PATIENCE)) {
                    producer.send(number, transacted.createTextMessage(Integer.toString(Integer.parseInt(text(taken)) + 1)));
                    for (int part = 0; part < 2 * PARTS; part++) {
                        producer.send(copies.get(part % 2), transacted.createTextMessage(text(taken)));
                    }
                    committing = true;
                    transacted.commit();
                    committing = false;
                    committed++;
                    commits.release();
                }
                return false;
            } catch (JMSException brokerDied) {
                return committing;
            }
        }

        void check(Session reader) throws Exception {
            assertEquals(1, depth(number));
            int reached;
            try (var browser = reader.createBrowser(number)) {
                reached = Integer.parseInt(text((Message) browser.getEnumeration().nextElement()));
            }
            assertTrue(reached == committed || reached == committed + 1, reached + " after " + committed + " commits");
            var wanted = numbers(reached).stream().skip(checked).flatMap(n -> Collections.nCopies(PARTS, n).stream()).toList();
            for (Queue queue : copies) {
                try (var consumer = reader.createConsumer(queue)) {
                    assertEquals(wanted, drain(consumer));
                }
            }
            checked = reached;
            committed = reached;
            commits.drainPermits();
        }
    }

    @Test
    void killDuringCommitLeavesAllOrNone() throws Exception {
        var counters = List.of(new Counter(), new Counter(), new Counter(), new Counter());
        var threads = Executors.newCachedThreadPool();
        try {
            for (int kills = 0, cutCommits = 0; kills < 5 || cutCommits < 10; kills++) {
                assertTrue(kills < 40, "too few kills came during a commit");
                var running = counters.stream().map(counter -> threads.submit(counter)).toList();
                for (Counter counter : counters) {
                    assertTrue(counter.commits.tryAcquire(3, PATIENCE, TimeUnit.MILLISECONDS), "no progress");
                }
                Broker.crash();
                for (var result : running) {
                    cutCommits += result.get() ? 1 : 0;
                }
                try (Connection connection = connect()) {
                    for (Counter counter : counters) {
                        counter.check(connection.createSession());
                    }
                }
            }
        } finally {
            threads.shutdownNow();
        }
    }
}
