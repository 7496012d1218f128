<?xml version="1.0"?>
<!-- An example of what Minke reads from Hadoop's file. Use your own cluster's in its place. -->
<configuration>
  <property>
    <name>fs.defaultFS</name>
    <value>hdfs://mycluster</value>
  </property>
</configuration>
