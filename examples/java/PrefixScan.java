import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Checks with HBase's Java client that a prefix scan of a table which examples/loadtree filled
 * equals the files, byte for byte. It finds the server through hbase-site.xml on the class path.
 *
 * <pre>test/hbase/hbase java examples/java/PrefixScan.java tree "$(go env GOROOT)/src" net/http/</pre>
 */
public class PrefixScan {
  public static void main(String[] args) throws Exception {
    check(args.length == 2 || args.length == 3, "usage: PrefixScan TABLE FOLDER [PREFIX]");
    Path folder = Path.of(args[1]).toRealPath();
    String prefix = args.length == 3 ? args[2] : "";
    List<String> paths = list(folder, prefix);
    check(!paths.isEmpty(), folder + " holds no file whose path starts with " + prefix);

    Scan scan = new Scan().setStartStopRowForPrefixScan(Bytes.toBytes(prefix));
    long size = 0;
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
        Table table = connection.getTable(TableName.valueOf(args[0]));
        ResultScanner scanner = table.getScanner(scan)) {
      for (String path : paths) {
        Result row = scanner.next();
        check(row != null, path + " is not in the table");
        String key = Bytes.toString(row.getRow());
        check(key.equals(path), "the table has " + key + " where " + path + " should be");
        ByteArrayOutputStream stored = new ByteArrayOutputStream();
        for (Cell column : row.rawCells()) {
          stored.write(CellUtil.cloneValue(column));
        }
        check(Arrays.equals(stored.toByteArray(), Files.readAllBytes(folder.resolve(path))), path + " differs");
        size += stored.size();
      }
      check(scanner.next() == null, "the table has more rows than there are files");
    }
    System.out.println(paths.size() + " files, " + size + " bytes: equal");
  }

  /** Returns the relative paths of the regular files in the order of row keys. */
  static List<String> list(Path folder, String prefix) throws Exception {
    try (Stream<Path> files = Files.walk(folder)) {
      return files
          .filter(file -> Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS))
          .map(file -> folder.relativize(file).toString())
          .filter(path -> path.startsWith(prefix))
          .sorted((a, b) -> Bytes.compareTo(Bytes.toBytes(a), Bytes.toBytes(b)))
          .toList();
    }
  }

  static void check(boolean holds, String otherwise) {
    if (!holds) {
      System.err.println(otherwise);
      System.exit(1);
    }
  }
}
