package fencepost.junit;

import fencepost.Client;
import java.util.function.Supplier;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives each test a project of its own on a real server, as a parameter of the type {@link TestProject} or {@link
 * Client}. A test shares it with its {@code @BeforeEach} and {@code @AfterEach} methods. A constructor or a {@code
 * @BeforeAll} method gets one that belongs to the class.
 *
 * <p>One server serves the whole run. Its program is {@code FENCEPOST_BIN}, or else {@code fencepost} on the PATH.
 */
public final class FencepostExtension implements ParameterResolver {
    private static final Namespace NAMESPACE = Namespace.create(FencepostExtension.class);

    /** For {@code @ExtendWith} and {@code @RegisterExtension}. */
    public FencepostExtension() {}

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        Class<?> type = parameter.getParameter().getType();
        return type == TestProject.class || type == Client.class;
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        TemporaryServer server = stored(context.getRoot(), TemporaryServer.class, TemporaryServer::new);
        TestProject project = stored(context, TestProject.class, server::newProject);
        return parameter.getParameter().getType() == Client.class ? project.client() : project;
    }

    /** The key is the context's own, since a store also answers from its parent's. */
    @SuppressWarnings("deprecation") // JUnit 5 lacks the method that replaces it in JUnit 6.
    private static <T> T stored(ExtensionContext context, Class<T> type, Supplier<T> make) {
        return context.getStore(NAMESPACE)
                .getOrComputeIfAbsent(type.getName() + context.getUniqueId(), key -> make.get(), type);
    }
}
