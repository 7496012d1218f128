import java.math.BigDecimal;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.client.coprocessor.*;
import org.apache.hadoop.hbase.coprocessor.ColumnInterpreter;
import org.apache.hadoop.hbase.util.Bytes;

/** Fills a table of three regions with numbers of each kind, and prints what AggregationClient makes of them. */
public class Aggregates {
  static final TableName TABLE = TableName.valueOf("numbers");
  static final byte[] F = Bytes.toBytes("f");

  public static void main(String[] args) throws Throwable {
    Connection connection = ConnectionFactory.createConnection();
    connection.getAdmin().createTable(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F))
      .setCoprocessor("org.apache.hadoop.hbase.coprocessor.AggregateImplementation").build(), new byte[][] {{7}, {15}});
    Table table = connection.getTable(TABLE);
    for (int i = 0; i < 20; i++) {
      table.put(new Put(new byte[] {(byte) i}).addColumn(F, Bytes.toBytes("long"), Bytes.toBytes((long) i * i - 5))
        .addColumn(F, Bytes.toBytes("double"), Bytes.toBytes(i / 4.0 - 1))
        .addColumn(F, Bytes.toBytes("decimal"), Bytes.toBytes(BigDecimal.valueOf(1005L * i - 3000, 3))));
    }
    print(table, "long", new LongColumnInterpreter());
    print(table, "double", new DoubleColumnInterpreter());
    print(table, "decimal", new BigDecimalColumnInterpreter());
    Scan none = new Scan().addColumn(F, Bytes.toBytes("none"));
    System.out.println("none: " + new AggregationClient().sum(table, new LongColumnInterpreter(), none));
    System.exit(0);
  }

  @SuppressWarnings({"unchecked", "rawtypes"})
  static void print(Table table, String column, ColumnInterpreter kind) throws Throwable {
    AggregationClient client = new AggregationClient();
    Scan scan = new Scan().addColumn(F, Bytes.toBytes(column)).withStartRow(new byte[] {1}).withStopRow(new byte[] {19});
    System.out.println(column + ": " + Arrays.asList(client.rowCount(table, kind, scan), client.min(table, kind, scan), client.max(table, kind, scan),
      client.sum(table, kind, scan), client.avg(table, kind, scan), client.std(table, kind, scan), client.median(table, kind, scan)));
  }
}
