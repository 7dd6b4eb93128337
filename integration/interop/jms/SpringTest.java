import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Execution(ExecutionMode.SAME_THREAD)
class SpringTest extends JmsFixture {
    @Configuration
    @EnableJms
    static class Messaging {
        @Bean
        ConnectionFactory connectionFactory() {
            return new SingleConnectionFactory(new JmsConnectionFactory("failover:(" + Broker.AMQP + ")"));
        }

        @Bean
        JmsTemplate jmsTemplate(ConnectionFactory factory) {
            var template = new JmsTemplate(factory);
            template.setReceiveTimeout(PATIENCE);
            return template;
        }

        @Bean
        DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory factory) {
            var containers = new DefaultJmsListenerContainerFactory();
            containers.setConnectionFactory(factory);
            containers.setSessionTransacted(true);
            containers.setConcurrency("3-3");
            containers.setErrorHandler(expected -> {});
            return containers;
        }
    }

    record Services(JmsTemplate template) {
        /** The invoice is sent in the listener's transaction, so a failure takes it back. */
        @JmsListener(destination = "orders")
        void bill(String order, @Header("JMSXDeliveryCount") int attempt) {
            template.convertAndSend("invoices", order + " at attempt " + attempt);
            if (order.equals("poison") || order.equals("flaky") && attempt == 1) {
                throw new IllegalArgumentException(order);
            }
        }

        @JmsListener(destination = "quotes")
        Map<String, Object> quote(String item) {
            return Map.of("item", item, "price", 9.5);
        }
    }

    private AnnotationConfigApplicationContext application;
    private JmsTemplate template;

    @BeforeAll
    void startApplication() throws Exception {
        queue("orders", Map.of("accessType", "non-exclusive", "maxRedeliveryCount", 2, "deadMsgQueue", "failed"));
        for (String name : List.of("invoices", "failed", "quotes")) {
            queue(name, Map.of());
        }
        application = new AnnotationConfigApplicationContext(Messaging.class, Services.class);
        template = application.getBean(JmsTemplate.class);
    }

    @AfterAll
    void stopApplication() {
        application.close();
    }

    @Test
    void transactedListenerBillsEachOrderOnce() throws Exception {
        var wanted = new ArrayList<>(List.of("flaky at attempt 2"));
        template.convertAndSend("orders", "flaky");
        template.convertAndSend("orders", "poison");
        for (String order : numbers(20)) {
            template.convertAndSend("orders", order);
            wanted.add(order + " at attempt 1");
        }
        assertEquals("poison", template.receiveAndConvert("failed"));
        eventually("every order is done", () -> depth(new JmsQueue("orders")) == 0);
        assertEquals(wanted.stream().sorted().toList(), drain(new JmsQueue("invoices")).stream().sorted().toList());
    }

    @Test
    void templateAsksAListener() throws Exception {
        Message reply = template.sendAndReceive("quotes", own -> own.createTextMessage("tea"));
        assertEquals(Map.of("item", "tea", "price", 9.5), reply.getBody(Map.class));
    }

    /** The template opens and closes a consumer for each call, which must not count as a delivery of the rest. */
    @Test
    void templateReceivesOneAtATime() throws Exception {
        Queue queue = queue();
        send(session, queue, numbers(10));
        for (String text : numbers(10)) {
            assertDelivery(text, 1, template.receive(queue));
        }
    }
}
