import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ParameterizedClass(name = "with a client id: {0}")
@ValueSource(booleans = {false, true})
class SharedSubscriptionTest extends JmsFixture {
    private final Topic topic = topic();
    private final String subscription = name();
    private final Session one;
    private final Session other;

    /** With a client id, which only one connection can have, the members are two of its sessions. */
    SharedSubscriptionTest(boolean withClientId) throws JMSException {
        Connection connection = withClientId ? connect("jms.clientID=" + name()) : connect();
        one = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        other = (withClientId ? connection : connect()).createSession();
    }

    private MessageConsumer join(Session member, boolean durable) throws JMSException {
        return durable ? member.createSharedDurableConsumer(topic, subscription) : member.createSharedConsumer(topic, subscription);
    }

    @ParameterizedTest(name = "durable: {0}")
    @ValueSource(booleans = {false, true})
    void eachMessageGoesToOneMember(boolean durable) throws Exception {
        var members = List.of(join(one, durable), join(other, durable));
        var stranger = join(session(Session.AUTO_ACKNOWLEDGE, "jms.clientID=" + name()), durable);
        send(session, topic, numbers(20));
        var all = new ArrayList<String>();
        for (var member : members) {
            all.add(text(take(member)));
            all.addAll(drain(member));
        }
        all.sort(Comparator.comparing(Integer::valueOf));
        assertEquals(numbers(20), all);
        assertEquals(numbers(20), drain(stranger), "another client id has its own subscription");
    }

    @ParameterizedTest(name = "durable: {0}")
    @ValueSource(booleans = {false, true})
    void whatAMemberLeavesGoesToAnother(boolean durable) throws Exception {
        var leaving = join(one, durable);
        send(topic, "a");
        take(leaving);
        var staying = join(other, durable);
        one.close();
        assertDelivery("a", 2, take(staying));
    }

    @ParameterizedTest(name = "durable: {0}")
    @ValueSource(booleans = {false, true})
    void onlyADurableOneOutlivesItsMembers(boolean durable) throws Exception {
        var member = join(one, durable);
        send(topic, "unread");
        member.close();
        send(topic, "away");
        assertEquals(durable ? List.of("unread", "away") : List.of(), drain(join(other, durable)));
    }

    @ParameterizedTest(name = "durable: {0}")
    @ValueSource(booleans = {false, true})
    void activeOneCannotChangeItsTopic(boolean durable) throws Exception {
        var member = join(one, durable);
        assertThrows(JMSException.class, durable
            ? () -> other.createSharedDurableConsumer(topic(), subscription)
            : () -> other.createSharedConsumer(topic(), subscription));
        send(topic, "a");
        assertEquals(List.of("a"), drain(member));
    }

    @Test
    void durableAndNonDurableOfOneNameAreSeparateAndSelect() throws Exception {
        var durable = one.createSharedDurableConsumer(topic, subscription, "JMSPriority > 4");
        var passing = other.createSharedConsumer(topic, subscription, "JMSPriority >= 4");
        for (int priority = 3; priority <= 5; priority++) {
            session.createProducer(topic).send(session.createTextMessage("p" + priority), DeliveryMode.PERSISTENT, priority, 0);
        }
        assertEquals(List.of("p5"), drain(durable));
        assertEquals(List.of("p4", "p5"), drain(passing));
    }

    @Test
    void unsubscribeWaitsForTheLastMember() throws Exception {
        var member = join(one, true);
        send(topic, "a");
        assertThrows(JMSException.class, () -> other.unsubscribe(subscription));
        assertEquals("a", text(take(member)));
        one.close();
        other.unsubscribe(subscription);
        assertThrows(InvalidDestinationException.class, () -> other.unsubscribe(subscription));
        assertEquals(List.of(), drain(join(other, true)));
    }
}
