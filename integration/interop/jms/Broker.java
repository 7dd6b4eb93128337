import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** The broker that suites_test.go started, and every way to it but JMS. */
final class Broker {
    static final String AMQP = "amqp://" + variable("AMQP");
    static final ObjectMapper JSON = new ObjectMapper();

    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private Broker() {}

    static String variable(String name) {
        return Objects.requireNonNull(System.getenv("INTEROP_" + name), "run these tests with 'make interop'");
    }

    static String port(String service) {
        return variable(service).split(":")[1];
    }

    static String escape(String name) {
        return URLEncoder.encode(name, UTF_8).replace("+", "%20");
    }

    /** Sends a management request about the default VPN, which must succeed. */
    static JsonNode manage(String method, String api, String path, Map<String, ?> body) throws Exception {
        String credentials = Base64.getEncoder().encodeToString(("admin:" + variable("ADMIN_PASSWORD")).getBytes(UTF_8));
        var request = HttpRequest.newBuilder(URI.create("http://" + variable("ADMIN") + "/SEMP/v2/" + api + "/msgVpns/default" + path))
            .header("Authorization", "Basic " + credentials)
            .method(method, HttpRequest.BodyPublishers.ofString(JSON.writeValueAsString(body)));
        var response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
        assertEquals(200, response.statusCode(), response.body());
        return JSON.readTree(response.body());
    }

    static void configure(String path, Map<String, ?> attributes) throws Exception {
        manage("PUT", "config", path, attributes);
    }

    static JsonNode monitor(String path) throws Exception {
        return manage("GET", "monitor", path, Map.of());
    }

    /** Publishes over REST. The headers are names and values in turn. */
    static CompletableFuture<HttpResponse<String>> post(String path, String body, String... headers) {
        var request = HttpRequest.newBuilder(URI.create("http://" + variable("REST") + path)).headers(headers);
        return HTTP.sendAsync(request.POST(HttpRequest.BodyPublishers.ofString(body)).build(), HttpResponse.BodyHandlers.ofString());
    }

    /** Kills the broker with SIGKILL, and returns once it is ready again. */
    static void crash() throws Exception {
        control("/crash");
    }

    /** Stops the broker with SIGTERM, and returns once it is ready again. */
    static void restart() throws Exception {
        control("/restart");
    }

    private static void control(String order) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://" + variable("CONTROL") + order));
        HTTP.send(request.POST(HttpRequest.BodyPublishers.noBody()).build(), HttpResponse.BodyHandlers.discarding());
    }

    /** Starts one of Mosquitto's clients, with MQTT 5 at QoS 1. */
    static Process mosquitto(String program, String... args) throws Exception {
        return start(List.of("mosquitto_" + program, "-h", "127.0.0.1", "-p", port("MQTT"), "-V", "5", "-q", "1"), args);
    }

    static Process sluice(String command, String... args) throws Exception {
        return start(List.of(variable("SLUICE"), command), args);
    }

    private static Process start(List<String> first, String... rest) throws Exception {
        var command = new ArrayList<>(first);
        command.addAll(List.of(rest));
        var builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().keySet().removeIf(name -> name.startsWith("SLUICE_"));
        builder.environment().put("SLUICE_ADMIN_PASSWORD", variable("ADMIN_PASSWORD"));
        return builder.start();
    }

    /** Returns what a program printed, once it has succeeded. */
    static String output(Process process) throws Exception {
        String text = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertEquals(0, process.waitFor(), text);
        return text.strip();
    }
}
