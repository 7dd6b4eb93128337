import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Talks to the SMF client of smf_test.go. A reply's type says what that client saw, in Go's words. */
class SmfTest extends JmsFixture {
    private MessageConsumer ask(Message request) throws JMSException {
        Queue replies = session.createTemporaryQueue();
        request.setJMSReplyTo(replies);
        send(session.createQueue("smf"), request);
        return session.createConsumer(replies);
    }

    @Test
    void mapMessageIsAStructuredMapAndBack() throws Exception {
        var values = Map.<String, Object>of("a", true, "b", (byte) -1, "c", (short) 2, "d", 3, "e", 4L, "f", 1.5f, "g", 2.5, "h", "é😀", "i", 'é');
        MapMessage request = session.createMapMessage();
        for (var entry : values.entrySet()) {
            request.setObject(entry.getKey(), entry.getValue());
        }
        request.setShortProperty("count", (short) 7);

        MapMessage reply = assertInstanceOf(MapMessage.class, take(ask(request)));
        assertEquals("{a=bool(true) b=int8(-1) c=int16(2) d=int32(3) e=int64(4) f=float32(1.5) g=float64(2.5) h=string(é😀) i=sdt.Char(233)}"
            + " {count=int16(7)}", reply.getJMSType());
        assertEquals(values, reply.getBody(Map.class));
        assertEquals((short) 7, reply.getObjectProperty("count"));
        assertEquals(request.getJMSMessageID(), reply.getJMSCorrelationID());
    }

    @Test
    void streamMessageIsAStructuredStreamAndBack() throws Exception {
        StreamMessage request = session.createStreamMessage();
        request.writeInt(1);
        request.writeObject(null);
        request.writeBytes(new byte[] {0, -1});

        StreamMessage reply = assertInstanceOf(StreamMessage.class, take(ask(request)));
        assertEquals("[int32(1) <nil>(<nil>) []uint8([0 255])] {}", reply.getJMSType());
        assertEquals(1, reply.readObject());
        assertNull(reply.readObject());
        assertArrayEquals(new byte[] {0, -1}, (byte[]) reply.readObject());
    }

    @Test
    void smfAsksJms() throws Exception {
        Queue queue = queue();
        Message order = session.createTextMessage("ping");
        order.setStringProperty("ask", queue.getQueueName());
        var report = ask(order);

        TextMessage request = assertInstanceOf(TextMessage.class, take(session.createConsumer(queue)));
        Message reply = session.createTextMessage(request.getText() + " pong");
        reply.setJMSCorrelationID(request.getJMSCorrelationID());
        send(request.getJMSReplyTo(), reply);
        assertEquals("string(ping pong) {}", take(report).getJMSType());
    }
}
