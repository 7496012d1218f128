import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Connects anew through ZooKeeper and through the RPC registry at the given address, with the blocking and the
 * asynchronous client. Each prints column f:q of row "a" in table "t", and writes a row with its own name.
 */
public class NewClients {
  static final TableName TABLE = TableName.valueOf("t");
  static final byte[] F = Bytes.toBytes("f"), Q = Bytes.toBytes("q");

  public static void main(String[] args) throws Exception {
    Configuration zooKeeper = HBaseConfiguration.create(), registry = HBaseConfiguration.create();
    registry.set("zookeeper.znode.parent", "/nowhere");
    registry.set("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    registry.set("hbase.client.bootstrap.servers", args[0]);
    use("zookeeper", zooKeeper);
    use("registry", registry);
    System.exit(0);
  }

  static void use(String name, Configuration conf) throws Exception {
    Get get = new Get(Bytes.toBytes("a"));
    try (Connection connection = ConnectionFactory.createConnection(conf); Table table = connection.getTable(TABLE)) {
      System.out.println(Bytes.toString(table.get(get).getValue(F, Q)));
      table.put(put(name));
    }
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection(conf).get()) {
      System.out.println(Bytes.toString(connection.getTable(TABLE).get(get).get().getValue(F, Q)));
      connection.getTable(TABLE).put(put(name + "-async")).get();
    }
  }

  static Put put(String row) {
    return new Put(Bytes.toBytes(row)).addColumn(F, Q, Bytes.toBytes(row));
  }
}
