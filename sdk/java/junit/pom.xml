<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fencepost</groupId>
    <artifactId>fencepost-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>fencepost-junit</artifactId>
  <description>A real Fencepost server for JUnit tests</description>

  <properties>
    <module.name>fencepost.junit</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fencepost</groupId>
      <artifactId>fencepost-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
      <version>${junit.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
