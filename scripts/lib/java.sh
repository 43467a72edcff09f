# shellcheck shell=bash
# For building the Java SDK. Source it from the checkout's root, after builds.sh.

has_java() { command -v javac >/dev/null && type -P mvn >/dev/null; }

# These programs are short, so the optimizing compiler and a parallel collector would only cost time.
quick_start=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

# With a local repository of its own, so that this build is not installed in the developer's.
# shellcheck disable=SC2154 # builds.sh sets it.
mvn() {
  MAVEN_OPTS="${MAVEN_OPTS-} ${quick_start[*]}" command mvn --batch-mode --quiet -Dstyle.color=never \
    -Dmaven.repo.local="$checkout_target/maven" -Dmaven.compiler.failOnWarning "$@"
}

# It uses the README's command.
build_java() { eval "$(example sdk/java/README.md java-install) -Ptests -DskipTests"; }

# shellcheck disable=SC2154,SC2034 # It is for the scripts that source this.
java_class_path="$checkout/sdk/java/tests/target/fencepost-tests.jar:$checkout/sdk/java/tests/target/dependency/*"
