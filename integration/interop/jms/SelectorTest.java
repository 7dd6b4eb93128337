import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SelectorTest extends JmsFixture {
    private void sendOrders(Destination to) throws JMSException {
        var producer = session.createProducer(to);
        Message small = session.createTextMessage("small");
        small.setStringProperty("region", "eu_west");
        small.setByteProperty("total", (byte) 5);
        small.setBooleanProperty("paid", true);
        small.setJMSCorrelationID("it's");
        producer.send(small, DeliveryMode.NON_PERSISTENT, 8, 0);
        Message large = session.createTextMessage("large");
        large.setStringProperty("region", "eu-east");
        large.setDoubleProperty("total", 250.5);
        large.setBooleanProperty("paid", false);
        large.setStringProperty("JMSXGroupID", "g");
        large.setJMSType("order");
        producer.send(large);
        producer.send(session.createTextMessage("bare"));
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
        total > 100                               | large
        total * 2 BETWEEN 10 AND 11               | small
        NOT paid                                  | large
        paid OR region IS NULL                    | small bare
        region NOT IN ('eu-east', 'us')           | small
        region LIKE 'eu_%'                        | small large
        region LIKE 'eu!_%' ESCAPE '!'            | small
        region = 5 OR JMSType = 'order'           | large
        JMSPriority = 4                           | large bare
        JMSDeliveryMode = 'NON_PERSISTENT'        | small
        JMSCorrelationID = 'it''s'                | small
        JMSXGroupID = 'g'                         | large
        JMSTimestamp > 0 AND JMSMessageID <> 'x'  | small large bare
        """)
    void selects(String selector, String texts) throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        var subscriber = session.createConsumer(topic, selector);
        sendOrders(queue);
        sendOrders(topic);
        var wanted = List.of(texts.split(" "));
        assertEquals(wanted, drain(subscriber));
        try (var consumer = session.createConsumer(queue, selector)) {
            assertEquals(wanted, drain(consumer));
        }
        assertEquals(Stream.of("small", "large", "bare").filter(text -> !wanted.contains(text)).toList(), drain(queue));
    }

    /** Requesters that share a reply queue select by the id that the application sees. */
    @ParameterizedTest
    @ValueSource(strings = {"DEFAULT", "UUID", "PREFIXED_UUID_STRING"})
    void selectsByMessageAndCorrelationId(String messageIdType) throws Exception {
        Queue queue = queue(Map.of("accessType", "non-exclusive"));
        Session sending = session(Session.AUTO_ACKNOWLEDGE, "jms.messageIDPolicy.messageIDType=" + messageIdType);
        send(queue, "other");
        Message request = sending.createTextMessage("request");
        sending.createProducer(queue).send(request);
        Message reply = session.createTextMessage("reply");
        reply.setJMSCorrelationID(request.getJMSMessageID());
        send(queue, reply);

        String isId = " = '" + request.getJMSMessageID() + "'";
        assertEquals(List.of("reply"), drain(session.createConsumer(queue, "JMSCorrelationID" + isId)));
        assertEquals(List.of("request"), drain(session.createConsumer(queue, "JMSMessageID" + isId)));
    }

    @Test
    void brokerRefusesAnInvalidSelector() throws Exception {
        Queue queue = queue();
        Session trusting = session(Session.AUTO_ACKNOWLEDGE, "jms.validateSelector=false");
        assertThrows(JMSException.class, () -> trusting.createConsumer(queue, "total >"));
        send(queue, "a");
        assertEquals(List.of("a"), drain(trusting.createConsumer(queue)));
    }

    private static List<String> browse(QueueBrowser browser) throws JMSException {
        var texts = new ArrayList<String>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
            texts.add(text((Message) messages.nextElement()));
        }
        return texts;
    }

    @Test
    void browserSelectsAndRemovesNothing() throws Exception {
        Queue queue = queue();
        assertEquals(List.of(), browse(session.createBrowser(queue)));
        sendOrders(queue);
        assertEquals(List.of("small", "large", "bare"), browse(session.createBrowser(queue)));
        assertEquals(List.of("large"), browse(session(Session.SESSION_TRANSACTED).createBrowser(queue, "total > 100")));
        assertDelivery("small", 1, take(session.createConsumer(queue)));
    }

    @Test
    void browserReadsPastItsPrefetch() throws Exception {
        Queue queue = queue(Map.of("permission", "read-only"));
        send(session, queue, numbers(45));
        assertEquals(numbers(45), browse(session(Session.AUTO_ACKNOWLEDGE, "jms.prefetchPolicy.all=10").createBrowser(queue)));
        assertEquals(45, depth(queue));
    }
}
