import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SendTest extends JmsFixture {
    /** Collects each completed message's text, or its exception. */
    private record Completions(BlockingQueue<Object> results) implements CompletionListener {
        @Override
        public void onCompletion(Message message) {
            results.add(assertDoesNotThrow(() -> text(message)));
        }

        @Override
        public void onException(Message message, Exception exception) {
            results.add(exception);
        }
    }

    @Test
    void persistentSendReturnsOnceStoredOrThrows() throws Exception {
        Queue queue = queue(Map.of("maxMsgSpoolUsage", 1));
        var producer = session.createProducer(queue);
        Message large = session.createTextMessage("x".repeat(700_000));
        producer.send(large);
        assertEquals(1, depth(queue));
        assertThrows(ResourceAllocationException.class, () -> producer.send(large));
        producer.send(session.createTextMessage("still open"));
        assertEquals(2, depth(queue));
    }

    @Test
    void nonPersistentSendsArriveInOrder() throws Exception {
        Queue queue = queue();
        var producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String text : numbers(5000)) {
            producer.send(session.createTextMessage(text));
        }
        var consumer = session.createConsumer(queue);
        for (String text : numbers(5000)) {
            assertDelivery(text, 1, take(consumer));
        }
    }

    @Test
    void refusedNonPersistentSendReachesTheExceptionListener() throws Exception {
        Connection connection = connect();
        var exceptions = new LinkedBlockingQueue<JMSException>();
        connection.setExceptionListener(exceptions::add);
        Session sending = connection.createSession();
        sending.createProducer(queue(Map.of("maxMsgSize", 10))).send(sending.createTextMessage("x".repeat(100)), DeliveryMode.NON_PERSISTENT, 4, 0);
        String reason = take(exceptions).getMessage();
        assertTrue(reason.contains("message-size-exceeded"), reason);
    }

    @Test
    void completionListenerHearsOfEachSendInOrder() throws Exception {
        Queue queue = queue(Map.of("maxMsgSize", 1000));
        var completions = new Completions(new LinkedBlockingQueue<>());
        var producer = session.createProducer(queue);
        for (String text : numbers(200)) {
            producer.send(session.createTextMessage(text), completions);
        }
        producer.send(session.createTextMessage("x".repeat(2000)), completions);
        for (String text : numbers(200)) {
            assertEquals(text, take(completions.results()));
        }
        assertInstanceOf(JMSException.class, take(completions.results()));
        assertEquals(numbers(200), drain(queue));
    }

    @Test
    void anonymousProducerSendsAnywhere() throws Exception {
        Queue queue = queue();
        var producer = session.createProducer(null);
        assertThrows(InvalidDestinationException.class, () -> producer.send(session.createQueue(name()), session.createMessage()));
        for (Destination to : List.of(queue, session.createTopic(queue.getQueueName()), session.createTemporaryQueue(), session.createTemporaryTopic())) {
            var consumer = session.createConsumer(to);
            producer.send(to, session.createTextMessage("a"));
            assertEquals(to, take(consumer).getJMSDestination());
        }
        assertEquals(1, Broker.monitor(path(queue)).at("/data/spooledMsgCount").asInt(), "a topic is not the queue of that name");
    }

    @Test
    void simplifiedApi() throws Exception {
        Queue orders = queue();
        ConnectionFactory factory = new JmsConnectionFactory(Broker.AMQP);
        try (JMSContext context = factory.createContext()) {
            context.createProducer().send(orders, "one order");
            assertEquals("one order", context.createConsumer(orders).receiveBody(String.class, PATIENCE));
        }
    }

    @ParameterizedTest
    @CsvSource({"false,false", "true,false", "false,true"})
    void delayedMessageWaitsAndHoldsUpNoOther(boolean toTopic, boolean transacted) throws Exception {
        Destination to = toTopic ? topic() : queue();
        var consumer = session.createConsumer(to);
        Session sending = session(transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        var producer = sending.createProducer(to);
        Message soon = sending.createTextMessage("soon");
        producer.setDeliveryDelay(3_600_000);
        producer.send(sending.createTextMessage("in an hour"));
        producer.setDeliveryDelay(700);
        producer.send(soon);
        if (transacted) {
            sending.commit();
        }

        Message got = take(consumer);
        assertTrue(System.currentTimeMillis() >= soon.getJMSDeliveryTime(), "it came early");
        assertDelivery("soon", 1, got);
        assertEquals(soon.getJMSDeliveryTime(), got.getJMSDeliveryTime());
        send(to, "now");
        assertEquals(List.of("now"), drain(consumer));
    }

    @Test
    void expiredMessageMovesToTheDeadMessageQueue() throws Exception {
        Queue dead = queue();
        Queue queue = queue(Map.of("respectTtlEnabled", true, "deadMsgQueue", dead.getQueueName()));
        var producer = session.createProducer(queue);
        producer.send(session.createTextMessage("lasting"), DeliveryMode.PERSISTENT, 4, 3_600_000);
        producer.send(session.createTextMessage("brief"), DeliveryMode.PERSISTENT, 4, 50);

        // A dead message keeps its JMSExpiration, and by default Qpid hides what has expired.
        Session lenient = session(Session.AUTO_ACKNOWLEDGE, "jms.localMessageExpiry=false");
        assertEquals("brief", text(take(lenient.createConsumer(dead))));
        assertEquals(List.of("lasting"), drain(lenient.createConsumer(queue)));
    }

    @Test
    void higherPriorityGoesFirst() throws Exception {
        Queue queue = queue(Map.of("respectMsgPriorityEnabled", true));
        var producer = session.createProducer(queue);
        for (String text : List.of("0", "4a", "9a", "5", "4b", "9b")) {
            producer.send(session.createTextMessage(text), DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0);
        }
        assertEquals(List.of("9a", "9b", "5", "4a", "4b", "0"), drain(queue));
    }

    @Test
    void eachGroupStaysInOrderWithOneConsumer() throws Exception {
        Queue queue = queue(Map.of("accessType", "non-exclusive", "partitionCount", 8, "partitionRebalanceDelay", 0));
        var consumers = List.of(session.createConsumer(queue), session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue));
        Session sending = session(Session.SESSION_TRANSACTED);
        var producer = sending.createProducer(queue);
        for (String text : numbers(5)) {
            for (String group : numbers(40)) {
                Message message = sending.createTextMessage(text);
                message.setStringProperty("JMSXGroupID", group);
                producer.send(message);
            }
        }
        sending.commit();

        var groups = new ArrayList<List<String>>();
        for (var consumer : consumers) {
            var own = new HashMap<String, List<String>>();
            for (Message message = take(consumer); message != null; message = consumer.receiveNoWait()) {
                own.computeIfAbsent(message.getStringProperty("JMSXGroupID"), group -> new ArrayList<>()).add(text(message));
            }
            groups.addAll(own.values());
        }
        assertEquals(Collections.nCopies(40, numbers(5)), groups);
    }
}
