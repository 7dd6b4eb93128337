import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test destinations of its own on the shared broker, and closes its connections. */
abstract class JmsFixture {
    /** How long, in milliseconds, a test waits for something that should happen at once. */
    static final long PATIENCE = 30_000;

    private static final AtomicInteger NAMES = new AtomicInteger();

    private final List<Connection> connections = new CopyOnWriteArrayList<>();

    /** A session that acknowledges by itself, on a connection of its own. */
    Session session;

    @BeforeEach
    void openSession() throws JMSException {
        session = session(Session.AUTO_ACKNOWLEDGE);
    }

    @AfterEach
    void closeConnections() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
    }

    static String name() {
        return "jms" + NAMES.incrementAndGet();
    }

    /** Returns a started connection with those options in its URL. */
    Connection connect(String... options) throws JMSException {
        return connectTo(Broker.AMQP + (options.length == 0 ? "" : "?" + String.join("&", options)));
    }

    Connection connectTo(String url) throws JMSException {
        Connection connection = new JmsConnectionFactory(url).createConnection();
        connections.add(connection);
        connection.start();
        return connection;
    }

    Session session(int mode, String... options) throws JMSException {
        return connect(options).createSession(mode);
    }

    static Topic topic() {
        return new JmsTopic("tests/" + name());
    }

    static Queue queue() throws Exception {
        return queue(Map.of());
    }

    static Queue queue(Map<String, ?> attributes) throws Exception {
        return queue(name(), attributes);
    }

    static Queue queue(String name, Map<String, ?> attributes) throws Exception {
        var all = new HashMap<String, Object>(Map.of("ingressEnabled", true, "egressEnabled", true, "permission", "consume"));
        all.putAll(attributes);
        Queue queue = new JmsQueue(name);
        Broker.configure(path(queue), all);
        return queue;
    }

    static String path(Queue queue) throws JMSException {
        return "/queues/" + Broker.escape(queue.getQueueName());
    }

    /** Counts a queue's messages, with those that are delivered and not acknowledged. */
    static int depth(Queue queue) throws Exception {
        return Broker.monitor(path(queue)).at("/collections/msgs/count").asInt(-1);
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }

    void send(Destination to, String... texts) throws JMSException {
        send(session, to, List.of(texts));
    }

    static void send(Session on, Destination to, List<String> texts) throws JMSException {
        try (var producer = on.createProducer(to)) {
            for (String text : texts) {
                producer.send(on.createTextMessage(text));
            }
        }
    }

    void send(Destination to, Message message) throws JMSException {
        try (var producer = session.createProducer(to)) {
            producer.send(message);
        }
    }

    static Message take(MessageConsumer from) throws JMSException {
        Message message = from.receive(PATIENCE);
        assertNotNull(message, "no message came");
        return message;
    }

    static <T> T take(BlockingQueue<T> from) throws InterruptedException {
        T value = from.poll(PATIENCE, TimeUnit.MILLISECONDS);
        assertNotNull(value, "nothing came");
        return value;
    }

    static String text(Message message) throws JMSException {
        return message.getBody(String.class);
    }

    /** Receives until the broker has no more: receiveNoWait asks it, by draining the link. */
    static List<String> drain(MessageConsumer from) throws JMSException {
        var texts = new ArrayList<String>();
        for (Message message = from.receiveNoWait(); message != null; message = from.receiveNoWait()) {
            texts.add(text(message));
        }
        return texts;
    }

    List<String> drain(Queue queue) throws JMSException {
        try (var consumer = session.createConsumer(queue)) {
            return drain(consumer);
        }
    }

    static void assertDelivery(String text, int count, Message message) throws JMSException {
        assertEquals(List.of(text, count, count > 1),
            List.of(text(message), message.getIntProperty("JMSXDeliveryCount"), message.getJMSRedelivered()));
    }

    static void eventually(String what, Callable<Boolean> holds) throws Exception {
        for (long deadline = System.currentTimeMillis() + PATIENCE; !holds.call(); Thread.sleep(10)) {
            assertTrue(System.currentTimeMillis() < deadline, "timed out waiting until " + what);
        }
    }
}
