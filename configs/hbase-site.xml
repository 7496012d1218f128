<?xml version="1.0"?>
<!--
  Every minke command reads this format, with HBase's key names. Name the file on the command line,
  or put it in $HBASE_CONF_DIR or the working folder; see docs/cli.md. The values are the defaults.
-->
<configuration>
  <property>
    <name>hbase.zookeeper.quorum</name>
    <value>127.0.0.1</value>
    <description>Where the client commands look for the server.</description>
  </property>
  <property>
    <name>hbase.zookeeper.property.clientPort</name>
    <value>2181</value>
    <description>The port of the built-in ZooKeeper endpoint, which clients are given.</description>
  </property>
  <property>
    <name>hbase.master.port</name>
    <value>16000</value>
    <description>The port of all RPC services.</description>
  </property>
  <property>
    <name>hbase.wal.hsync</name>
    <value>true</value>
    <description>Force the log to disk before a write is acknowledged.</description>
  </property>
</configuration>
