import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpServer;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CrossProtocolTest extends JmsFixture {
    private final Topic topic = topic();
    private final String topicName = assertDoesNotThrow(topic::getTopicName);

    /** Sends a message to the topic, and returns it as mosquitto_sub prints it in that format. */
    private String seenByMqtt(Message message, String format) throws Exception {
        String client = name();
        Broker.output(Broker.mosquitto("sub", "-c", "-i", client, "-t", topicName, "-E"));
        send(topic, message);
        return Broker.output(Broker.mosquitto("sub", "-c", "-i", client, "-t", topicName, "-C", "1", "-W", "30", "-F", format));
    }

    private void reply(Message request, String correlationId, String text) throws JMSException {
        Message reply = session.createTextMessage(text);
        reply.setJMSCorrelationID(correlationId);
        send(request.getJMSReplyTo(), reply);
    }

    private Message newRequest(Destination replies) throws JMSException {
        Message request = session.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        return request;
    }

    @Test
    void mapMessageIsJsonToMqtt() throws Exception {
        MapMessage order = session.createMapMessage();
        order.setString("city", "Zürich \"7\"");
        order.setLong("id", Long.MAX_VALUE);
        order.setDouble("total", 9.5);
        order.setBoolean("paid", true);
        order.setBytes("seal", new byte[] {0, -1});
        order.setIntProperty("count", 3);
        String[] seen = seenByMqtt(order, "%C|%P|%p").split("\\|");
        assertEquals(List.of("application/json", "count:3"), List.of(seen[0], seen[1]));
        assertEquals(Broker.JSON.readTree("""
            {"city": "Zürich \\"7\\"", "id": 9223372036854775807, "total": 9.5, "paid": true, "seal": "AP8="}"""),
            Broker.JSON.readTree(seen[2]));
    }

    @Test
    void streamMessageIsJsonToMqtt() throws Exception {
        StreamMessage row = session.createStreamMessage();
        row.writeString("a");
        row.writeInt(1);
        row.writeObject(null);
        assertEquals(Broker.JSON.readTree("[\"a\", 1, null]"), Broker.JSON.readTree(seenByMqtt(row, "%p")));
    }

    @Test
    void mqttIsBytesUnlessItSaysText() throws Exception {
        var subscriber = session.createConsumer(topic, "room = 'hall'");
        Broker.output(Broker.mosquitto("pub", "-t", topicName, "-m", "21.5", "-D", "publish", "user-property", "room", "hall"));
        Broker.output(Broker.mosquitto("pub", "-t", topicName, "-m", "warm", "-D", "publish", "user-property", "room", "hall",
            "-D", "publish", "payload-format-indicator", "1"));

        BytesMessage bytes = assertInstanceOf(BytesMessage.class, take(subscriber));
        assertArrayEquals("21.5".getBytes(StandardCharsets.UTF_8), bytes.getBody(byte[].class));
        assertEquals(topic, bytes.getJMSDestination());
        assertEquals(DeliveryMode.PERSISTENT, bytes.getJMSDeliveryMode());
        assertTrue(bytes.getJMSMessageID().startsWith("ID:"));
        assertEquals("warm", assertInstanceOf(TextMessage.class, take(subscriber)).getText());
    }

    @Test
    void restHeadersAreJmsHeadersAndTypedProperties() throws Exception {
        Queue queue = queue();
        assertEquals(200, Broker.post("/QUEUE/" + queue.getQueueName(), "{\"city\": \"Zürich\"}", "Content-Type", "application/json",
            "Solace-Message-ID", "ID:7", "Solace-Correlation-ID", "order 7", "Solace-Timestamp", "1700000000000",
            "Solace-Reply-To-Destination", "/TOPIC/" + topicName, "Solace-User-Property-JMSXGroupID", "eu",
            "Solace-User-Property-itemCount", "5; type=int32", "Solace-User-Property-paid", "true; type=bool").get().statusCode());

        TextMessage got = assertInstanceOf(TextMessage.class, take(session.createConsumer(queue, "itemCount > 4")));
        assertEquals("{\"city\": \"Zürich\"}", got.getText());
        assertEquals(List.of("ID:7", "order 7", 1700000000000L, queue, topic),
            List.of(got.getJMSMessageID(), got.getJMSCorrelationID(), got.getJMSTimestamp(), got.getJMSDestination(), got.getJMSReplyTo()));
        assertEquals(List.of("eu", 5, true),
            List.of(got.getObjectProperty("JMSXGroupID"), got.getObjectProperty("itemCount"), got.getObjectProperty("paid")));
    }

    @ParameterizedTest(name = "reply on a temporary topic: {0}")
    @ValueSource(booleans = {false, true})
    void jmsAsksMqtt(boolean onTopic) throws Exception {
        Destination replies = onTopic ? session.createTemporaryTopic() : session.createTemporaryQueue();
        var consumer = session.createConsumer(replies);
        Message request = newRequest(replies);
        String[] seen = seenByMqtt(request, "%R|%D|%p").split("\\|");
        assertEquals("ping", seen[2]);
        Broker.output(Broker.mosquitto("pub", "-t", seen[0], "-m", "pong", "-D", "publish", "correlation-data", seen[1],
            "-D", "publish", "payload-format-indicator", "1"));

        Message reply = take(consumer);
        assertEquals(List.of("pong", request.getJMSMessageID()), List.of(text(reply), reply.getJMSCorrelationID()));
    }

    @Test
    void mqttAsksJms() throws Exception {
        var requests = session.createConsumer(topic);
        Process requester = Broker.mosquitto("rr", "-t", topicName, "-e", topicName + "/reply", "-m", "ping",
            "-D", "publish", "correlation-data", "7", "-W", "30", "-F", "%D|%p");
        Message request = take(requests);
        assertEquals(session.createTopic(topicName + "/reply"), request.getJMSReplyTo());
        reply(request, request.getJMSCorrelationID(), "pong");
        assertEquals("7|pong", Broker.output(requester));
    }

    @Test
    void restAsksJms() throws Exception {
        Queue queue = queue();
        var response = Broker.post("/QUEUE/" + queue.getQueueName(), "ping", "Content-Type", "text/plain", "Solace-Reply-Wait-Time-In-ms", "30000");
        Message request = take(session.createConsumer(queue));
        assertEquals("ping", text(request));
        reply(request, request.getJMSMessageID(), "pong");
        assertEquals(List.of(200, "pong"), List.of(response.get().statusCode(), response.get().body()));
    }

    @Test
    void jmsAsksWebhook() throws Exception {
        HttpServer service = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        service.createContext("/", exchange -> {
            exchange.getResponseHeaders().set("Content-Type", "text/plain");
            exchange.sendResponseHeaders(200, 0);
            try (var body = exchange.getResponseBody()) {
                exchange.getRequestBody().transferTo(body);
                body.write('!');
            }
        });
        service.start();
        Queue queue = queue();
        String point = "/restDeliveryPoints/" + name();
        try {
            Broker.configure(point, Map.of("enabled", true));
            Broker.configure(point + "/queueBindings/" + queue.getQueueName(), Map.of());
            Broker.configure(point + "/restConsumers/main", Map.of("enabled", true, "remoteHost", "127.0.0.1", "remotePort", service.getAddress().getPort()));
            Queue replies = session.createTemporaryQueue();
            Message request = newRequest(replies);
            send(queue, request);

            Message reply = take(session.createConsumer(replies));
            assertEquals(List.of("ping!", request.getJMSMessageID()), List.of(text(reply), reply.getJMSCorrelationID()));
        } finally {
            Broker.manage("DELETE", "config", point, Map.of());
            service.stop(0);
        }
    }
}
