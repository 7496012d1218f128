import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * The Java client's side of `outage`, with its default settings. Arguments: regions, rows in each.
 * A line of input names loops to start, and is answered once each has had an answer. The next line stops
 * them, and is answered with each one's longest wait in nanoseconds and its errors, as JSON.
 */
public class Probe {
  static final TableName TABLE = TableName.valueOf("outage");
  static final byte[] FAMILY = {'f'};
  static final int PAUSE_MILLIS = 10, WARM_UP_CALLS = 5;

  interface Call {
    void run() throws Exception;
  }

  static class Loop extends Thread {
    final Call call;
    final CountDownLatch warm = new CountDownLatch(WARM_UP_CALLS);
    volatile boolean stop;
    long longest, errors;

    Loop(String name, Call call) {
      super(name);
      this.call = call;
      start();
    }

    @Override
    public void run() {
      for (long since = System.nanoTime(); !stop; ) {
        try {
          call.run();
          if (warm.getCount() == 0) longest = Math.max(longest, System.nanoTime() - since);
          warm.countDown();
          Thread.sleep(PAUSE_MILLIS);
          since = System.nanoTime();
        } catch (Exception e) {
          System.err.println(getName() + " failed: " + e);
          errors++;
        }
      }
    }
  }

  static byte[] key(int region) {
    return Bytes.toBytes(String.format("%02d-%07d", region, 0));
  }

  static void read(Connection connection, int region) throws IOException {
    try (Table table = connection.getTable(TABLE)) {
      if (table.get(new Get(key(region))).isEmpty()) throw new IOException("a row is missing");
    }
  }

  static void scan(Connection connection, int expected) throws Exception {
    int rows = 0;
    try (Table table = connection.getTable(TABLE); ResultScanner scanner = table.getScanner(new Scan().addFamily(FAMILY).setCaching(10))) {
      for (; scanner.next() != null; rows++) Thread.sleep(1);
    }
    if (rows != expected) throw new IOException("a scan gave " + rows + " rows of " + expected);
  }

  public static void main(String[] args) throws Exception {
    int regions = Integer.parseInt(args[0]), rows = Integer.parseInt(args[1]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      // A new connection remembers nothing of the last outage.
      try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
        List<Loop> loops = new ArrayList<>();
        for (String name : line.split(" ")) {
          switch (name) {
            case "calls" -> {
              for (int i = 0; i < regions; i++) {
                int region = i;
                Table table = connection.getTable(TABLE);
                loops.add(new Loop(name, () -> {
                  table.put(new Put(key(region)).addColumn(FAMILY, FAMILY, new byte[100]));
                  read(connection, region);
                }));
              }
            }
            case "admin" -> loops.add(new Loop(name, admin::listTableNames));
            case "scans" -> loops.add(new Loop(name, () -> scan(connection, regions * rows)));
            case "newcomers" -> loops.add(new Loop(name, () -> {
              try (Connection fresh = ConnectionFactory.createConnection()) {
                read(fresh, ThreadLocalRandom.current().nextInt(regions));
              }
            }));
            default -> throw new IllegalArgumentException("there is no loop named " + name);
          }
        }
        for (Loop loop : loops) loop.warm.await();
        System.out.println("{}");
        input.readLine();
        for (Loop loop : loops) loop.stop = true;
        Map<String, long[]> figures = new TreeMap<>();
        for (Loop loop : loops) {
          loop.join();
          long[] sum = figures.computeIfAbsent(loop.getName(), name -> new long[2]);
          sum[0] = Math.max(sum[0], loop.longest);
          sum[1] += loop.errors;
        }
        StringJoiner json = new StringJoiner(",", "{", "}");
        figures.forEach((name, sum) -> json.add("\"" + name + "\":{\"Longest\":" + sum[0] + ",\"Errors\":" + sum[1] + "}"));
        System.out.println(json);
      }
    }
    System.exit(0);
  }
}
