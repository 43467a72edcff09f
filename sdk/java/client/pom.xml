<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fencepost</groupId>
    <artifactId>fencepost-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>fencepost-client</artifactId>
  <description>Leases with fencing tokens: the Java client of Fencepost</description>

  <properties>
    <module.name>fencepost</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.23.0</version>
    </dependency>
  </dependencies>
</project>
