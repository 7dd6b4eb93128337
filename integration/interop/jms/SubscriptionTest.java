import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SubscriptionTest extends JmsFixture {
    private final Topic topic = topic();
    private final String subscription = name();
    private final String clientId = "jms.clientID=" + name();

    @Test
    void eachSubscriberGetsWhatIsPublishedWhileItIsThere() throws Exception {
        send(topic, "before");
        var one = session.createConsumer(topic);
        var other = session.createConsumer(topic);
        send(topic, "a", "b");
        assertEquals(List.of("a", "b"), drain(one));
        assertEquals(List.of("a", "b"), drain(other));
    }

    @Test
    void wildcardSubscriberSeesThePublishersTopic() throws Exception {
        var subscriber = session.createConsumer(session.createTopic(topic.getTopicName() + "/*/new/>"));
        Topic matching = session.createTopic(topic.getTopicName() + "/eu/new/7");
        send(session.createTopic(topic.getTopicName() + "/eu/paid/7"), "other");
        send(matching, "a");
        assertEquals(matching, take(subscriber).getJMSDestination());
    }

    @Test
    void noLocalSkipsTheWholeConnectionsMessages() throws Exception {
        Connection connection = connect();
        var subscriber = connection.createSession().createConsumer(topic, null, true);
        send(connection.createSession(), topic, List.of("own"));
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        send(transacted, topic, List.of("own, committed"));
        transacted.commit();
        send(topic, "foreign");
        assertEquals(List.of("foreign"), drain(subscriber));
    }

    /** In JMS, noLocal keeps out what any connection with that client id publishes. */
    @Test
    void durableNoLocalHoldsWhileTheSubscriberIsClosed() throws Exception {
        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId);
        own.createDurableConsumer(topic, subscription, null, true).close();
        send(own, topic, List.of("own"));
        send(topic, "foreign");
        assertEquals(List.of("foreign"), drain(own.createDurableConsumer(topic, subscription, null, true)));
    }

    @Test
    void durableSubscriptionCollectsWhileItsClientIsAway() throws Exception {
        try (Connection connection = connect(clientId)) {
            var subscriber = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createDurableSubscriber(topic, subscription);
            send(topic, "done", "seen");
            take(subscriber).acknowledge();
            take(subscriber);
        }
        send(topic, "away");
        var subscriber = session(Session.AUTO_ACKNOWLEDGE, clientId).createDurableSubscriber(topic, subscription);
        assertDelivery("seen", 2, take(subscriber));
        assertDelivery("away", 1, take(subscriber));
    }

    /** In JMS a subscription is identified by its name and the client id. */
    @Test
    void clientIdsDoNotShareADurableSubscription() throws Exception {
        var sessions = List.of(session(Session.AUTO_ACKNOWLEDGE, clientId), session(Session.AUTO_ACKNOWLEDGE, clientId + "b"));
        for (Session each : sessions) {
            each.createDurableConsumer(topic, subscription).close();
        }
        send(topic, "a");
        for (Session each : sessions) {
            assertEquals(List.of("a"), drain(each.createDurableConsumer(topic, subscription)));
        }
    }

    @Test
    void anotherTopicOrSelectorStartsTheSubscriptionAfresh() throws Exception {
        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId);
        Topic other = topic();
        own.createDurableConsumer(topic, subscription).close();
        send(topic, "old topic");
        try (var subscriber = own.createDurableConsumer(other, subscription)) {
            send(topic, "old topic");
            assertEquals(List.of(), drain(subscriber));
        }
        send(other, "old selector");
        var subscriber = own.createDurableConsumer(other, subscription, "JMSPriority = 4", false);
        send(other, "new");
        assertEquals(List.of("new"), drain(subscriber));
    }

    @Test
    void unsubscribeDeletesTheSubscription() throws Exception {
        try (Connection connection = connect(clientId)) {
            connection.createSession().createDurableConsumer(topic, subscription);
        }
        send(topic, "dropped");
        Session stranger = session(Session.AUTO_ACKNOWLEDGE, clientId + "b");
        assertThrows(InvalidDestinationException.class, () -> stranger.unsubscribe(subscription));

        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId);
        own.unsubscribe(subscription);
        assertThrows(InvalidDestinationException.class, () -> own.unsubscribe(subscription));
        assertEquals(List.of(), drain(own.createDurableConsumer(topic, subscription)));
    }

    @Test
    void subscriptionAndClientIdMayBeAnyText() throws Exception {
        String odd = "it's <a&b>; *?//é " + subscription;
        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId + Broker.escape("#*/ é"));
        own.createDurableConsumer(topic, odd).close();
        send(topic, "a");
        try (var subscriber = own.createDurableConsumer(topic, odd)) {
            assertEquals(List.of("a"), drain(subscriber));
        }
        own.unsubscribe(odd);
    }

    /** JMS requires that names of 128 characters work. */
    @Test
    void subscriptionNameMayBeLong() throws Exception {
        String name = (subscription + "_".repeat(128)).substring(0, 128);
        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId + "-".repeat(100));
        own.createDurableConsumer(topic, name).close();
        send(topic, "a");
        assertEquals(List.of("a"), drain(own.createDurableConsumer(topic, name)));
    }

    @Test
    void operatorsTopicEndpointIsTheSubscriptionOfItsName() throws Exception {
        String endpoint = "/topicEndpoints/" + subscription;
        Broker.configure(endpoint, Map.of("ingressEnabled", true, "egressEnabled", true, "permission", "modify-topic"));
        Session own = session(Session.AUTO_ACKNOWLEDGE, clientId);
        own.createDurableConsumer(topic, subscription).close();
        send(topic, "a");
        assertEquals(1, Broker.monitor(endpoint).at("/collections/msgs/count").asInt());
        assertEquals(List.of("a"), drain(own.createDurableConsumer(topic, subscription)));
    }

    @Test
    void queueCollectsATopic() throws Exception {
        Queue queue = queue();
        Broker.manage("POST", "config", path(queue) + "/subscriptions", Map.of("subscriptionTopic", topic.getTopicName()));
        send(topic, "a");
        assertEquals(topic, take(session.createConsumer(queue)).getJMSDestination());
    }
}
