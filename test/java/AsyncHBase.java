import com.stumbleupon.async.Deferred;
import java.util.*;
import java.util.concurrent.Callable;
import org.hbase.async.*;
import org.hbase.async.Scanner;

/**
 * Uses asynchbase on the given quorum and table, which is empty, has a family f of three versions and is cut at "m".
 * It prints "step: outcome" for each step. After the step "pause" it waits for a line, while the regions change.
 */
public class AsyncHBase {
  static final byte[] F = b("f"), Q = b("q");
  static byte[] table;

  public static void main(String[] args) throws Exception {
    HBaseClient client = new HBaseClient(args[0]);
    client.setFlushInterval((short) 20);
    table = b(args[1]);

    step("exists", () -> join(client.ensureTableFamilyExists(table, F).addCallback(ignored -> true)));
    step("no family", () -> join(client.get(new GetRequest(table, b("a"), b("g")))));
    step("prefetch", () -> join(client.prefetchMeta(table).addCallback(ignored -> true)));
    step("put", () -> {
      List<Deferred<Object>> puts = new ArrayList<>();
      for (String row : List.of("x", "a", "c", "b", "xy")) puts.add(client.put(put(row, row.toUpperCase())));
      join(Deferred.group(puts));
      PutRequest alone = put("d", "D");
      alone.setBufferable(false);
      join(client.put(alone));
      return spell(join(client.get(new GetRequest(table, b("d")))));
    });
    step("versions", () -> {
      for (long time = 1; time <= 4; time++) join(client.put(new PutRequest(table, b("v"), F, Q, b("" + time), time)));
      return spell(join(client.get(new GetRequest(table, b("v")).maxVersions(9))));
    });
    step("batched gets", () -> {
      StringJoiner rows = new StringJoiner(" ");
      List<GetRequest> gets = List.of(new GetRequest(table, b("x")), new GetRequest(table, b("b")), new GetRequest(table, b("a")));
      for (GetResultOrException row : join(client.get(gets))) rows.add(spell(row.getCells()));
      return rows;
    });
    step("increment", () -> join(client.atomicIncrement(new AtomicIncrementRequest(table, b("n"), F, Q, 5)))
      + join(client.bufferAtomicIncrement(new AtomicIncrementRequest(table, b("n"), F, Q, 2))));
    step("append", () -> {
      join(client.append(new AppendRequest(table, b("a"), F, Q, b("+"))));
      List<Deferred<Object>> appends = new ArrayList<>();
      for (String row : List.of("a", "d")) appends.add(client.append(new AppendRequest(table, b(row), F, Q, b("!"))));
      join(Deferred.group(appends));
      return spell(join(client.get(new GetRequest(table, b("a")))));
    });
    step("condition", () -> join(client.compareAndSet(put("b", "no"), b("0"))) + " " + join(client.compareAndSet(put("b", "yes"), b("B")))
      + " " + join(client.atomicCreate(put("b", "no"))));
    step("delete", () -> {
      join(Deferred.group(client.delete(new DeleteRequest(table, b("n"))), client.delete(new DeleteRequest(table, b("v"), F))));
      join(client.delete(new DeleteRequest(table, b("c"), F, Q)));
      return scan(client.newScanner(table));
    });
    step("reversed", () -> {
      Scanner scanner = client.newScanner(table);
      scanner.setReversed(true);
      scanner.setStartKey("x");
      scanner.setStopKey("a");
      return scan(scanner);
    });
    step("filter", () -> {
      Scanner scanner = client.newScanner(table);
      scanner.setKeyRegexp("^(b|x.)$");
      return scan(scanner);
    });
    step("close early", () -> {
      Scanner scanner = client.newScanner(table);
      String first = spell(join(scanner.nextRows(1)).get(0));
      join(scanner.close());
      return first;
    });
    step("pause", () -> "");
    System.in.read();
    step("new regions", () -> {
      join(Deferred.group(client.put(put("a", "1")), client.put(put("d", "2"))));
      return scan(client.newScanner(table));
    });
    join(client.shutdown());
    System.exit(0);
  }

  static void step(String name, Callable<Object> work) {
    try {
      System.out.println(name + ": " + work.call());
    } catch (Exception e) {
      System.out.println(name + ": " + e.toString().replace('\n', ' '));
    }
  }

  static <T> T join(Deferred<T> result) throws Exception {
    return result.join(120_000);
  }

  static String scan(Scanner scanner) throws Exception {
    StringJoiner text = new StringJoiner(" ");
    for (ArrayList<ArrayList<KeyValue>> rows; (rows = join(scanner.nextRows(2))) != null; ) {
      for (List<KeyValue> row : rows) text.add(spell(row));
    }
    return text.toString();
  }

  static String spell(List<KeyValue> row) {
    StringJoiner values = new StringJoiner(",", new String(row.get(0).key()) + "=", "");
    for (KeyValue cell : row) values.add(new String(cell.value()));
    return values.toString();
  }

  static PutRequest put(String row, String value) {
    return new PutRequest(table, b(row), F, Q, b(value));
  }

  static byte[] b(String text) {
    return text.getBytes();
  }
}
