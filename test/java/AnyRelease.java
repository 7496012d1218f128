import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.VersionInfo;

/**
 * Uses data, table and snapshot calls in the given namespace, and prints "step: outcome" for each. It compiles with
 * every hbase-client from 1.7 to 3.0, so what they name differently is called by reflection.
 */
public class AnyRelease {
  static final String HBASE = "org.apache.hadoop.hbase.";
  static final boolean OLD = VersionInfo.getVersion().startsWith("1.");
  static final byte[] F = b("f"), G = b("g"), Q = b("q"), N = b("n");

  public static void main(String[] args) throws Exception {
    Connection connection = ConnectionFactory.createConnection();
    Admin admin = connection.getAdmin();
    String namespace = args[0], snapshot = namespace + "-snapshot";
    TableName name = TableName.valueOf(namespace, "t"), clone = TableName.valueOf(namespace, "clone");
    Table table = connection.getTable(name);
    Callable<Object> state = () -> admin.isTableEnabled(name) + " " + admin.isTableDisabled(name);
    Callable<Integer> regions = () -> connection.getRegionLocator(name).getStartKeys().length;

    step("release", VersionInfo::getVersion);
    step("create", () -> {
      admin.createNamespace(NamespaceDescriptor.create(namespace).build());
      call(admin, "createTable", descriptor(name), new byte[][] {b("m")});
      return Arrays.toString(admin.listTableNamesByNamespace(namespace)).replace(namespace, "") + " " + state.call() + " "
        + admin.isTableAvailable(name) + " " + regions.call();
    });
    step("create again", () -> call(admin, "createTable", descriptor(name)));
    step("put", () -> {
      table.put(put("a", "1"));
      table.put(List.of(put("b", "2"), put("c", "3"), put("x", "4"), put("xy", "5")));
      return spell(table.get(new Get(b("a")))) + " " + table.exists(new Get(b("x"))) + " " + table.exists(new Get(b("y")));
    });
    step("scan", () -> scan(table, new Scan().setCaching(2)));
    step("reversed", () -> scan(table, new Scan().setReversed(true).withStartRow(b("x")).withStopRow(b("a"))));
    step("filter", () -> scan(table, new Scan().setFilter(new PrefixFilter(b("x")))));
    step("increment", () -> table.incrementColumnValue(b("n"), F, N, 5) + table.incrementColumnValue(b("n"), F, N, 2));
    step("append", () -> spell(table.append((Append) call(new Append(b("a")), OLD ? "add" : "addColumn", F, Q, b("+")))));
    step("condition", () -> putIf(table, "0", put("b", "no")) + " " + putIf(table, "2", put("b", "yes")));
    step("row mutations", () -> {
      RowMutations both = new RowMutations(b("c"));
      both.add(new Delete(b("c")).addColumns(F, Q));
      both.add(new Put(b("c")).addColumn(F, b("other"), b("6")));
      table.mutateRow(both);
      return spell(table.get(new Get(b("c"))));
    });
    step("batch", () -> {
      Object[] results = new Object[3];
      table.batch(List.<Row>of(new Delete(b("n")), new Get(b("x")), new Delete(b("xy"))), results);
      return spell((Result) results[1]);
    });
    step("no family", () -> table.get(new Get(b("a")).addFamily(G)));
    step("no table", () -> connection.getTable(clone).get(new Get(b("a"))));
    step("add family", () -> {
      call(admin, OLD ? "addColumn" : "addColumnFamily", name, family("g"));
      // A 1.x client does not wait for the change.
      await(() -> table.get(new Get(b("a")).addFamily(G)).isEmpty());
      return call(call(admin, OLD ? "getTableDescriptor" : "getDescriptor", name), "hasFamily|hasColumnFamily", G);
    });
    step("flush and compact", () -> {
      admin.flush(name);
      admin.compact(name);
      admin.majorCompact(name);
      await(() -> admin.getCompactionState(name).toString().equals("NONE"));
      return scan(table, new Scan());
    });
    step("snapshot", () -> {
      admin.snapshot(snapshot, name);
      table.put(put("z", "later"));
      return admin.listSnapshots(java.util.regex.Pattern.compile(snapshot)).size();
    });
    step("clone", () -> {
      admin.cloneSnapshot(snapshot, clone);
      return scan(connection.getTable(clone), new Scan());
    });
    step("split", () -> {
      admin.split(name, b("b"));
      await(() -> regions.call() == 3);
      return scan(table, new Scan());
    });
    step("status", () -> call(call(admin, OLD ? "getClusterStatus" : "getClusterMetrics"), "getMaster|getMasterName") != null);
    step("disable", () -> {
      admin.disableTable(name);
      return state.call();
    });
    step("read disabled", () -> table.get(new Get(b("a"))));
    step("enable", () -> {
      admin.enableTable(name);
      return state.call() + " " + spell(table.get(new Get(b("z"))));
    });
    step("truncate", () -> {
      admin.disableTable(name);
      admin.truncateTable(name, false);
      table.put(put("k", "7"));
      return regions.call() + " " + scan(table, new Scan());
    });
    step("drop", () -> {
      admin.deleteSnapshot(snapshot);
      admin.disableTable(name);
      admin.deleteTable(name);
      return admin.tableExists(name);
    });
    step("state of dropped", state);
    System.exit(0);
  }

  static void step(String name, Callable<Object> work) {
    try {
      System.out.println(name + ": " + work.call());
    } catch (Exception e) {
      StringBuilder causes = new StringBuilder();
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        causes.append(cause.toString().replace('\n', ' ')).append("; ");
      }
      System.out.println(name + ": " + causes);
    }
  }

  static void await(Callable<Boolean> condition) throws Exception {
    for (long end = System.nanoTime() + 120_000_000_000L; ; Thread.sleep(20)) {
      try {
        if (condition.call()) return;
        throw new IllegalStateException("the condition has not come true");
      } catch (Exception e) {
        if (System.nanoTime() > end) throw e;
      }
    }
  }

  static Object family(String name) throws Exception {
    return OLD ? Class.forName(HBASE + "HColumnDescriptor").getConstructor(String.class).newInstance(name)
      : call(Class.forName(HBASE + "client.ColumnFamilyDescriptorBuilder"), "of", name);
  }

  static Object descriptor(TableName name) throws Exception {
    if (OLD) {
      return call(Class.forName(HBASE + "HTableDescriptor").getConstructor(TableName.class).newInstance(name), "addFamily", family("f"));
    }
    return call(call(call(Class.forName(HBASE + "client.TableDescriptorBuilder"), "newBuilder", name), "setColumnFamily", family("f")), "build");
  }

  static Object putIf(Table table, String value, Put put) throws Exception {
    if (OLD) return call(table, "checkAndPut", put.getRow(), F, Q, b(value), put);
    Object builder = call(Class.forName(HBASE + "client.CheckAndMutate"), "newBuilder", put.getRow());
    return call(call(table, "checkAndMutate", call(call(builder, "ifEquals", F, Q, b(value)), "build", put)), "isSuccess");
  }

  /** Calls the method of an object or class whose name matches the pattern, and which takes the arguments. */
  static Object call(Object target, String pattern, Object... args) throws Exception {
    for (Method m : (target instanceof Class<?> c ? c : target.getClass()).getMethods()) {
      boolean fits = m.getName().matches(pattern) && m.getParameterCount() == args.length;
      for (int i = 0; fits && i < args.length; i++) fits = m.getParameterTypes()[i].isInstance(args[i]);
      if (fits) {
        m.setAccessible(true);
        return m.invoke(target, args);
      }
    }
    throw new NoSuchMethodException(pattern);
  }

  static String scan(Table table, Scan scan) throws Exception {
    StringJoiner rows = new StringJoiner(" ");
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result row : scanner) rows.add(spell(row));
    }
    return rows.toString();
  }

  static String spell(Result row) {
    StringJoiner values = new StringJoiner(",", Bytes.toString(row.getRow()) + "=", "");
    for (Cell cell : row.rawCells()) values.add(Bytes.toStringBinary(CellUtil.cloneValue(cell)));
    return values.toString();
  }

  static Put put(String row, String value) {
    return new Put(b(row)).addColumn(F, Q, b(value));
  }

  static byte[] b(String text) {
    return Bytes.toBytes(text);
  }
}
