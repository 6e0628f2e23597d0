<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>heapwatch</groupId>
  <artifactId>gcviewer-peer</artifactId>
  <version>1</version>
  <properties><maven.compiler.release>25</maven.compiler.release></properties>
  <dependencies>
    <dependency><groupId>com.github.chewiebug</groupId><artifactId>gcviewer</artifactId><version>1.36</version></dependency>
  </dependencies>
</project>
