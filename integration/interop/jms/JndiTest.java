import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JndiTest extends JmsFixture {
    @TempDir
    Path folder;

    private Context load(String... flags) throws Exception {
        var args = new ArrayList<>(List.of("--admin-port", Broker.port("ADMIN")));
        args.addAll(List.of(flags));
        Path file = Files.writeString(folder.resolve("jndi.properties"), Broker.output(Broker.sluice("jndi", args.toArray(String[]::new))));

        // InitialContext finds the file on the class path, as in an application.
        Thread thread = Thread.currentThread();
        ClassLoader before = thread.getContextClassLoader();
        try (var loader = new URLClassLoader(new URL[] {file.getParent().toUri().toURL()}, before)) {
            thread.setContextClassLoader(loader);
            return new InitialContext(new Hashtable<>(Map.of("SLUICE_PASSWORD", "secret")));
        } finally {
            thread.setContextClassLoader(before);
        }
    }

    @Test
    void everyNameIsFoundAndWorks() throws Exception {
        var names = List.of("a b=c:d#e!", " padded ", "back\\slash\\u0041\\", "eu/orders", "Zürich 😀", "${user.home}$$", "say \"so\"");
        for (String name : names) {
            queue(name, Map.of());
        }
        Context jndi = load();
        try (JMSContext context = ((ConnectionFactory) jndi.lookup("ConnectionFactory")).createContext()) {
            for (String name : names) {
                Queue queue = (Queue) jndi.lookup(name);
                assertEquals(name, queue.getQueueName());
                context.createProducer().send(queue, name);
                assertEquals(List.of(name), drain(queue));
            }
        }
    }

    @Test
    void topicsComeFromEndpointsAndFlags() throws Exception {
        Topic subscribed = topic();
        session.createSharedDurableConsumer(subscribed, name()).close();
        Queue namesake = queue();
        Context jndi = load("--topic", "two\r\nlines", "--topic", namesake.getQueueName());
        assertEquals(subscribed, jndi.lookup(subscribed.getTopicName()));
        assertEquals(session.createTopic("two\r\nlines"), jndi.lookup("two\r\nlines"));
        assertEquals(namesake, jndi.lookup(namesake.getQueueName()));
        assertEquals(session.createTopic(namesake.getQueueName()), jndi.lookup("topic/" + namesake.getQueueName()));
    }

    @Test
    void factoryLogsInWithTheUsername() throws Exception {
        String user = name() + "${x}";
        Broker.configure("/clientUsernames/" + Broker.escape(user), Map.of("enabled", true, "password", "secret"));
        Queue owned = queue(Map.of("owner", user, "permission", "no-access"));
        send(owned, "a");
        var factory = (ConnectionFactory) load("--username", user, "--factory", "jms/cf").lookup("jms/cf");
        try (JMSContext context = factory.createContext()) {
            assertEquals("a", context.createConsumer(owned).receiveBody(String.class, PATIENCE));
        }
    }
}
