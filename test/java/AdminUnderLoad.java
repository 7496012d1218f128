import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.RegionSplitter;

/**
 * Reshapes a table with Admin while this JVM and its parent write, get and scan it. It prints "ready" once
 * the table is filled, waits for a line on standard input, and then prints a line for each step: "step NAME: ok"
 * or the exception, and at the end "longest CALL: N ms" and its step.
 *
 * <p>The arguments are the numbers of rows and of bytes of ballast in each. Each row has the column f:fixed,
 * which holds its key, and each writer has a column of its own.
 */
public class AdminUnderLoad {
  static final TableName TABLE = TableName.valueOf("busy");
  static final byte[] F = Bytes.toBytes("f"), FIXED = Bytes.toBytes("fixed"), OWN = Bytes.toBytes("java");
  static final Map<String, Call> longest = new ConcurrentSkipListMap<>();
  static volatile boolean stop;
  /** The latest step to have begun. */
  static volatile String current;
  static int rows;
  static Connection connection;
  static Admin admin;

  record Call(long nanos, String step) {}

  interface Step {
    void run() throws Exception;
  }

  public static void main(String[] args) throws Exception {
    rows = Integer.parseInt(args[0]);
    connection = ConnectionFactory.createConnection();
    admin = connection.getAdmin();
    create(TABLE, "HexStringSplit", 2);
    fill(Integer.parseInt(args[1]));
    System.out.println("ready");
    new BufferedReader(new InputStreamReader(System.in)).readLine();

    // With a connection of their own, the clients learn of each change only from the servers.
    Connection clients = ConnectionFactory.createConnection();
    // Connecting and loading classes is not to count as a slow call.
    clients.getTable(TABLE).put(new Put(key(0)).addColumn(F, FIXED, key(0)));
    clients.getTable(TABLE).get(new Get(key(0)));
    List<Thread> threads = List.of(
        new Thread(() -> step("Java writes and gets", () -> writeAndGet(clients.getTable(TABLE)))),
        new Thread(() -> step("Java scans", () -> scanRepeatedly(clients.getTable(TABLE)))));
    threads.forEach(Thread::start);
    reshape();
    stop = true;
    for (Thread thread : threads) thread.join();
    step("truncate", AdminUnderLoad::truncate);
    step("RegionSplitter", () -> {
      for (String algorithm : List.of("HexStringSplit", "DecimalStringSplit", "UniformSplit")) {
        create(TableName.valueOf(algorithm), algorithm, 7);
      }
    });
    longest.forEach((name, call) -> System.out.printf("longest %s: %d ms, begun in step '%s'%n", name, call.nanos / 1_000_000, call.step));
    System.exit(0);
  }

  static void reshape() {
    step("split at a key", () -> {
      admin.splitRegionAsync(region(0).getRegionName(), key(rows / 4)).get(60, TimeUnit.SECONDS);
      check(Bytes.equals(region(1).getStartKey(), key(rows / 4)), "the daughter's start");
      checkRegions(3);
    });
    step("split at the midpoint", () -> {
      admin.splitRegionAsync(region(2).getRegionName()).get(60, TimeUnit.SECONDS);
      checkRegions(4);
    });
    step("major compaction", () -> {
      long before = System.currentTimeMillis();
      admin.flush(TABLE);
      admin.majorCompact(TABLE);
      await("the compaction's end", () ->
          admin.getCompactionState(TABLE) == CompactionState.NONE && admin.getLastMajorCompactionTimestamp(TABLE) >= before);
    });
    step("alter", () -> {
      admin.addColumnFamily(TABLE, ColumnFamilyDescriptorBuilder.of("g"));
      admin.modifyColumnFamily(TABLE, ColumnFamilyDescriptorBuilder.newBuilder(F).setMaxVersions(3).build());
      admin.deleteColumnFamily(TABLE, Bytes.toBytes("g"));
      TableDescriptor altered = admin.getDescriptor(TABLE);
      check(altered.getColumnFamilyCount() == 1 && altered.getColumnFamily(F).getMaxVersions() == 3, "the descriptor");
    });
    step("merge", () -> {
      byte[][] names = {region(1).getEncodedNameAsBytes(), region(2).getEncodedNameAsBytes()};
      admin.mergeRegionsAsync(names, false).get(60, TimeUnit.SECONDS);
      checkRegions(3);
    });
    step("split every region", () -> {
      admin.split(TABLE);
      await("six regions", () -> regions(TABLE).size() == 6);
    });
    step("merge every region", () -> {
      admin.mergeRegionsAsync(regions(TABLE).stream().map(RegionInfo::getEncodedNameAsBytes).toArray(byte[][]::new), false)
          .get(60, TimeUnit.SECONDS);
      checkRegions(1);
    });
  }

  static void truncate() throws Exception {
    TableName name = TableName.valueOf("truncated");
    create(name, "HexStringSplit", 3);
    for (boolean keepSplits : new boolean[] {true, false}) {
      try (Table table = connection.getTable(name)) {
        table.put(new Put(key(0)).addColumn(F, FIXED, key(0)));
        admin.disableTable(name);
        admin.truncateTable(name, keepSplits);
        check(table.getScanner(new Scan()).next() == null, "an empty table");
        check(regions(name).size() == (keepSplits ? 3 : 1), "the number of regions");
      }
    }
  }

  static void writeAndGet(Table table) throws Exception {
    Random random = new Random(1);
    Map<Integer, byte[]> written = new HashMap<>();
    for (long n = 0; !stop; n++) {
      int put = random.nextInt(rows), get = random.nextInt(rows);
      written.put(put, Bytes.toBytes(n));
      timed("put", () -> {
        table.put(new Put(key(put)).addColumn(F, OWN, written.get(put)));
        return null;
      });
      Result row = timed("get", () -> table.get(new Get(key(get))));
      check(Arrays.equals(row.getValue(F, FIXED), key(get)) && Arrays.equals(row.getValue(F, OWN), written.get(get)), "row " + get);
    }
    for (int i = 0; i < rows; i++) {
      check(Arrays.equals(table.get(new Get(key(i))).getValue(F, OWN), written.get(i)), "the last write to row " + i);
    }
  }

  static void scanRepeatedly(Table table) throws Exception {
    for (boolean reversed = false; !stop; reversed = !reversed) {
      try (ResultScanner scanner = table.getScanner(new Scan().addColumn(F, FIXED).setReversed(reversed).setCaching(7))) {
        for (int i = 0; i < rows; i++) {
          Result row = timed("scan", scanner::next);
          byte[] want = key(reversed ? rows - 1 - i : i);
          check(row != null && Arrays.equals(row.getRow(), want), Bytes.toString(want) + " (reversed=" + reversed + "), got " + row);
        }
        check(scanner.next() == null, "the scan's end");
      }
    }
  }

  /** Spreads the rows evenly over the keys of HexStringSplit. */
  static byte[] key(int row) {
    return Bytes.toBytes(String.format("%08x", (1L << 32) / rows * row));
  }

  static void create(TableName name, String algorithm, int regions) throws Exception {
    RegionSplitter.main(new String[] {name.getNameAsString(), algorithm, "-c", "" + regions, "-f", "f"});
  }

  static void fill(int ballast) throws Exception {
    List<Put> puts = new ArrayList<>();
    for (int i = 0; i < rows; i++) {
      puts.add(new Put(key(i)).addColumn(F, FIXED, key(i)).addColumn(F, Bytes.toBytes("ballast"), new byte[ballast]));
    }
    connection.getTable(TABLE).put(puts);
    admin.flush(TABLE);
  }

  static List<RegionInfo> regions(TableName name) throws Exception {
    List<RegionInfo> regions = new ArrayList<>(admin.getRegions(name));
    regions.sort(RegionInfo.COMPARATOR);
    return regions;
  }

  static RegionInfo region(int i) throws Exception {
    return regions(TABLE).get(i);
  }

  static void checkRegions(int want) throws Exception {
    check(regions(TABLE).size() == want, want + " regions, got " + regions(TABLE));
    // The clients get time to meet each layout.
    Thread.sleep(300);
  }

  static <T> T timed(String name, Callable<T> call) throws Exception {
    long start = System.nanoTime();
    String step = current;
    T result = call.call();
    longest.merge(name, new Call(System.nanoTime() - start, step), (a, b) -> a.nanos > b.nanos ? a : b);
    return result;
  }

  static void await(String what, Callable<Boolean> condition) throws Exception {
    for (int i = 0; !condition.call(); i++) {
      check(i < 400, what);
      Thread.sleep(50);
    }
  }

  static void step(String name, Step step) {
    current = name;
    try {
      step.run();
      System.out.println("step " + name + ": ok");
    } catch (Exception | AssertionError e) {
      e.printStackTrace();
      System.out.println("step " + name + ": " + e.toString().replace('\n', ' '));
    }
  }

  static void check(boolean holds, String what) {
    if (!holds) throw new AssertionError("expected " + what);
  }
}
