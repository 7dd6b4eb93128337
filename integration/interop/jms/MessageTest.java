import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.time.LocalDate;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullAndEmptySource;
import org.junit.jupiter.params.provider.ValueSource;

class MessageTest extends JmsFixture {
    private static final Map<String, Object> PRIMITIVES = Map.of(
        "aBoolean", true, "aByte", Byte.MIN_VALUE, "aShort", Short.MIN_VALUE, "anInt", Integer.MAX_VALUE,
        "aSmallLong", 1L, "aLong", Long.MIN_VALUE, "aFloat", -0.0f, "aDouble", Double.NaN, "aString", "Zürich 😀");

    private Message roundTrip(Message message) throws Exception {
        Queue queue = queue();
        send(queue, message);
        return take(session(Session.AUTO_ACKNOWLEDGE).createConsumer(queue));
    }

    @ParameterizedTest(name = "[{index}]")
    @NullAndEmptySource
    @ValueSource(strings = "Zürich 😀\0\r\n")
    void textMessage(String text) throws Exception {
        assertEquals(text, assertInstanceOf(TextMessage.class, roundTrip(session.createTextMessage(text))).getText());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 256, 5_000_000})
    void bytesMessage(int size) throws Exception {
        byte[] body = new byte[size];
        new Random(size).nextBytes(body);
        BytesMessage sent = session.createBytesMessage();
        sent.writeBytes(body);
        assertArrayEquals(body, assertInstanceOf(BytesMessage.class, roundTrip(sent)).getBody(byte[].class));
    }

    @Test
    void mapMessage() throws Exception {
        MapMessage sent = session.createMapMessage();
        for (var entry : PRIMITIVES.entrySet()) {
            sent.setObject(entry.getKey(), entry.getValue());
        }
        sent.setChar("char", 'é');
        sent.setBytes("bytes", new byte[] {0, -1});
        sent.setString("null", null);

        MapMessage got = assertInstanceOf(MapMessage.class, roundTrip(sent));
        for (var entry : PRIMITIVES.entrySet()) {
            assertEquals(entry.getValue(), got.getObject(entry.getKey()));
        }
        assertEquals('é', got.getObject("char"));
        assertArrayEquals(new byte[] {0, -1}, got.getBytes("bytes"));
        assertTrue(got.itemExists("null"));
        assertNull(got.getObject("null"));
    }

    @Test
    void streamMessage() throws Exception {
        StreamMessage sent = session.createStreamMessage();
        for (Object value : PRIMITIVES.values()) {
            sent.writeObject(value);
        }
        StreamMessage got = assertInstanceOf(StreamMessage.class, roundTrip(sent));
        for (Object value : PRIMITIVES.values()) {
            assertEquals(value, got.readObject());
        }
        assertThrows(MessageEOFException.class, got::readObject);
    }

    @Test
    void objectMessage() throws Exception {
        var date = LocalDate.of(2020, 2, 29);
        assertEquals(date, assertInstanceOf(ObjectMessage.class, roundTrip(session.createObjectMessage(date))).getObject());
    }

    @Test
    void messagesWithoutBodyKeepTheirType() throws Exception {
        for (Message sent : List.of(session.createMessage(), session.createBytesMessage(), session.createMapMessage(),
                session.createStreamMessage(), session.createObjectMessage())) {
            assertEquals(sent.getClass(), roundTrip(sent).getClass());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"DEFAULT", "UUID", "UUID_STRING", "PREFIXED_UUID_STRING"})
    void headers(String messageIdType) throws Exception {
        Queue queue = queue();
        Topic replies = topic();
        Session sender = session(Session.AUTO_ACKNOWLEDGE, "jms.messageIDPolicy.messageIDType=" + messageIdType);
        Message sent = sender.createMessage();
        sent.setJMSCorrelationID("order 7");
        sent.setJMSType("order");
        sent.setJMSReplyTo(replies);
        sender.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);

        Message got = take(session.createConsumer(queue));
        assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), got.getJMSTimestamp());
        assertEquals(sent.getJMSTimestamp() + 600_000, got.getJMSExpiration());
        assertEquals(sent.getJMSDeliveryTime(), got.getJMSDeliveryTime());
        assertEquals("order 7", got.getJMSCorrelationID());
        assertEquals("order", got.getJMSType());
        assertEquals(queue, got.getJMSDestination());
        assertEquals(replies, got.getJMSReplyTo());
        assertEquals(DeliveryMode.NON_PERSISTENT, got.getJMSDeliveryMode());
        assertEquals(7, got.getJMSPriority());
        assertFalse(got.getJMSRedelivered());
    }

    @Test
    void headersThatWereNotSetHaveTheirDefaults() throws Exception {
        Message got = roundTrip(session.createMessage());
        assertEquals(DeliveryMode.PERSISTENT, got.getJMSDeliveryMode());
        assertEquals(Message.DEFAULT_PRIORITY, got.getJMSPriority());
        assertEquals(0, got.getJMSExpiration());
        assertNull(got.getJMSCorrelationID());
        assertNull(got.getJMSReplyTo());
        assertNull(got.getJMSType());
    }

    @Test
    void binaryCorrelationId() throws Exception {
        Message sent = session.createMessage();
        sent.setJMSCorrelationIDAsBytes(new byte[] {0, -1, 2});
        assertArrayEquals(new byte[] {0, -1, 2}, roundTrip(sent).getJMSCorrelationIDAsBytes());
    }

    @Test
    void propertiesKeepTheirTypes() throws Exception {
        var properties = new HashMap<>(PRIMITIVES);
        properties.putAll(Map.of("JMSXGroupID", "group", "JMSXGroupSeq", 3, "ASTRING", "another"));
        properties.put("nothing", null);
        Message sent = session.createMessage();
        for (var entry : properties.entrySet()) {
            sent.setObjectProperty(entry.getKey(), entry.getValue());
        }

        Message got = roundTrip(sent);
        var received = new HashMap<String, Object>();
        for (Enumeration<?> names = got.getPropertyNames(); names.hasMoreElements();) {
            String name = (String) names.nextElement();
            received.put(name, got.getObjectProperty(name));
        }
        properties.put("JMSXDeliveryCount", 1);
        assertEquals(properties, received);
    }
}
