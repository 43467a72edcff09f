package fencepost;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import fencepost.FencepostException.Misconfigured;
import fencepost.FencepostException.OutcomeUnknown;
import fencepost.FencepostException.Unreachable;
import fencepost.junit.FencepostExtension;
import fencepost.junit.TestProject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.security.KeyStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(FencepostExtension.class)
class ConnectingTest {
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private final List<HttpServer> servers = new ArrayList<>();

    @AfterEach
    void stopServers() {
        servers.forEach(server -> server.stop(0));
    }

    private int serve(HttpServer server, HttpHandler handler) {
        server.createContext("/", handler);
        server.setExecutor(Background.THREADS);
        server.start();
        servers.add(server);
        return server.getAddress().getPort();
    }

    private static HttpHandler gatewayTo(TestProject project) {
        return exchange -> {
            String path = exchange.getRequestURI().getPath().substring("/v1/".length());
            byte[] reply = Json.bytes(new Api(project)
                    .call("GET", path + "?" + exchange.getRequestURI().getRawQuery()));
            exchange.sendResponseHeaders(200, reply.length);
            exchange.getResponseBody().write(reply);
            exchange.close();
        };
    }

    private static Client.Builder impatient(String url) {
        return Client.builder().url(url).apiKey("key").timeout(Duration.ofSeconds(3));
    }

    @Test
    void settingsAreReadAsPeoplePasteThem(TestProject project) throws InterruptedException {
        Client client = Client.builder()
                .url("\u00a0" + project.url().replace("http", "HTTP") + "//,\r\n")
                .apiKey(" " + project.apiKey() + "\r\n")
                .build();
        assertThat(client.status("job").available()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "secret",
                "secret:8080",
                "http://me:secret@host",
                "http://host?secret",
                "http://secret:99999",
                "ftp://secret",
                " , "
            })
    void aBadUrlIsNotRepeated(String url) {
        assertThatThrownBy(() -> impatient(url).build())
                .isInstanceOf(Misconfigured.class)
                .hasMessageContaining("FENCEPOST_URL")
                .hasMessageNotContaining("secret");
    }

    @Test
    void aBadKeyOrHostNameIsExplained() {
        assertThatThrownBy(() -> impatient("http://lease_server:8080").build()).hasMessageContaining("underscore");
        assertThatThrownBy(() -> Client.builder().apiKey(null).build()).hasMessageContaining("no API key");
        assertThatThrownBy(() -> Client.builder().apiKey("sec\nret").build())
                .isInstanceOf(Misconfigured.class)
                .hasMessageNotContaining("sec");
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1 << 20})
    void aReplyThatNeverEndsIsCutOff(int bytesAtATime) throws Exception {
        CompletableFuture<Long> hungUpAfter = new CompletableFuture<>();
        int port = serve(HttpServer.create(ANY_PORT, 0), exchange -> {
            long sent = 0;
            try {
                exchange.sendResponseHeaders(200, 0);
                for (; sent < 200 << 20; sent += bytesAtATime) {
                    exchange.getResponseBody().write(new byte[bytesAtATime]);
                    exchange.getResponseBody().flush();
                    LockSupport.parkNanos(1_000_000);
                }
            } catch (IOException closed) {
                hungUpAfter.complete(sent);
            }
        });
        assertThatThrownBy(() -> impatient("http://127.0.0.1:" + port).build().status("job"))
                .isInstanceOf(OutcomeUnknown.class);
        assertThat(hungUpAfter.get(1, TimeUnit.MINUTES)).isLessThan(100 << 20);
    }

    @Test
    void theProxyOfTheJvmIsUsedExceptForLoopback(TestProject project) throws Exception {
        List<String> hosts = new ArrayList<>();
        int port = serve(HttpServer.create(ANY_PORT, 0), exchange -> {
            hosts.add(exchange.getRequestURI().getHost());
            gatewayTo(project).handle(exchange);
        });
        System.setProperty("http.proxyHost", "127.0.0.1");
        System.setProperty("http.proxyPort", Integer.toString(port));
        try {
            assertThat(project.client().status("job").available()).isTrue();
            // Loopback too, but the JVM does not know it by this name.
            Client remote = Client.builder()
                    .url("http://[::ffff:127.0.0.1]:" + port)
                    .apiKey("key")
                    .build();
            assertThat(remote.status("job").available()).isTrue();
        } finally {
            System.clearProperty("http.proxyHost");
            System.clearProperty("http.proxyPort");
        }
        assertThat(hosts).containsExactly("[::ffff:127.0.0.1]");
    }

    @Test
    void aCertificateMustBeTrustedAndNoWaitOutlastsAWrongOne(TestProject project, @TempDir Path folder)
            throws Exception {
        SSLContext selfSigned = selfSigned(folder.resolve("keys.p12"));
        HttpsServer server = HttpsServer.create(ANY_PORT, 0);
        server.setHttpsConfigurator(new HttpsConfigurator(selfSigned));
        String url = "https://127.0.0.1:" + serve(server, gatewayTo(project));

        Client trusting =
                Client.builder().url(url).apiKey("key").sslContext(selfSigned).build();
        assertThat(trusting.status("job").available()).isTrue();
        for (String wrong : List.of(url, project.url().replace("http:", "https:"))) {
            assertThatThrownBy(() -> impatient(wrong).build().hold("job", new LeaseOptions().waitForever()))
                    .isInstanceOfAny(Unreachable.class, OutcomeUnknown.class)
                    .hasMessageContaining("SSL");
        }
    }

    private static SSLContext selfSigned(Path file) throws Exception {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-keystore", file.toString()));
        command.addAll(
                List.of("-genkeypair -keyalg EC -dname CN=test -ext san=ip:127.0.0.1 -storepass password".split(" ")));
        assertThat(new ProcessBuilder(command).start().waitFor()).isZero();
        char[] password = "password".toCharArray();
        KeyStore store = KeyStore.getInstance(file.toFile(), password);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }
}
