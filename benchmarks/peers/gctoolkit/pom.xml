<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>heapwatch</groupId>
  <artifactId>gctoolkit-peer</artifactId>
  <version>1</version>
  <properties><maven.compiler.release>25</maven.compiler.release></properties>
  <dependencies>
    <dependency><groupId>com.microsoft.gctoolkit</groupId><artifactId>gctoolkit-parser</artifactId><version>3.5.0</version></dependency>
    <dependency><groupId>com.microsoft.gctoolkit</groupId><artifactId>gctoolkit-vertx</artifactId><version>3.5.0</version></dependency>
  </dependencies>
</project>
