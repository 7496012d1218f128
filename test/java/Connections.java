import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Writes and reads through one connection for each argument, which is a list of settings such as
 * "key:value,key:value". For each it prints a line: "ok", or the exception.
 */
public class Connections {
  static final TableName TABLE = TableName.valueOf("connections");
  static final byte[] F = Bytes.toBytes("f"), Q = Bytes.toBytes("q"), N = Bytes.toBytes("n");

  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
      admin.createTable(
          TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).build(),
          new byte[][] {{2}});
    }
    for (int i = 0; i < args.length; i++) {
      Configuration conf = HBaseConfiguration.create();
      for (String setting : args[i].split(",")) {
        String[] pair = setting.split(":", 2);
        conf.set(pair[0], pair[1]);
      }
      try (Connection connection = ConnectionFactory.createConnection(conf)) {
        exercise(connection, new Random(i));
        System.out.println("ok");
      } catch (Exception | AssertionError | LinkageError e) {
        e.printStackTrace();
        System.out.println(e.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  static void exercise(Connection connection, Random random) throws Exception {
    try (Admin admin = connection.getAdmin(); Table table = connection.getTable(TABLE)) {
      check(Arrays.asList(admin.listTableNames()).equals(List.of(TABLE)), "the list of tables");

      // The large values span several of a compressor's blocks. One compresses and one does not.
      byte[][] values = {new byte[0], new byte[600_000], new byte[600_000], new byte[100]};
      Arrays.fill(values[1], (byte) random.nextInt());
      random.nextBytes(values[2]);
      random.nextBytes(values[3]);
      List<Put> puts = new ArrayList<>();
      List<Get> gets = new ArrayList<>();
      for (byte row = 0; row < values.length; row++) {
        puts.add(new Put(new byte[] {row}).addColumn(F, Q, values[row]).setTTL(3_600_000));
        gets.add(new Get(new byte[] {row}).addColumn(F, Q));
      }
      table.put(puts);
      checkValues(Arrays.asList(table.get(gets)), values, "a batch of gets");
      List<Result> rows = new ArrayList<>();
      try (ResultScanner scanner = table.getScanner(new Scan().addColumn(F, Q))) {
        scanner.forEach(rows::add);
      }
      checkValues(rows, values, "a scan");
      check(Arrays.equals(table.get(gets.get(2)).value(), values[2]), "a get");

      byte[] row = Bytes.toBytes("row" + random.nextLong());
      check(table.get(new Get(row)).isEmpty(), "a get of a missing row");
      table.put(new Put(row).addColumn(F, N, Bytes.toBytes(40L)));
      check(table.incrementColumnValue(row, F, N, 2) == 42, "an increment");
      table.mutateRow(RowMutations.of(List.of(new Delete(row).addColumns(F, N))));
      check(!table.exists(new Get(row)), "a delete");
    }
  }

  static void checkValues(List<Result> rows, byte[][] values, String what) {
    check(Arrays.deepEquals(rows.stream().map(Result::value).toArray(), values), what);
  }

  static void check(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError(what + " gave a wrong answer");
    }
  }
}
