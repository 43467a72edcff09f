<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fencepost</groupId>
    <artifactId>fencepost-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>fencepost-shedlock</artifactId>
  <description>A ShedLock LockProvider on Fencepost</description>

  <properties>
    <module.name>fencepost.shedlock</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fencepost</groupId>
      <artifactId>fencepost-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-core</artifactId>
      <version>${shedlock.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
