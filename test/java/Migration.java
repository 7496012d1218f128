import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * HBase's side of migrate_test.go.
 *
 * <p>"fill DIR" makes tables whose files are of every kind, with DIR as scratch. "scan DIR
 * ROOT SNAPSHOT" prints what TableSnapshotScanner reads of a snapshot in a folder.
 * "compact" leaves snapshots from before and after a compaction.
 */
public class Migration {
  static final Configuration conf = HBaseConfiguration.create();
  static final Random random = new Random(7);
  static final int ROWS = 60;
  static Connection connection;
  static Admin admin;

  public static void main(String[] args) throws Exception {
    if (args[0].equals("scan")) {
      scan(new Path(args[1]), new Path(args[2]), args[3]);
    } else {
      connection = ConnectionFactory.createConnection(conf);
      admin = connection.getAdmin();
      if (args[0].equals("fill")) {
        fill(new Path(args[1]));
      } else {
        compact();
      }
    }
    System.exit(0);
  }

  static void scan(Path scratch, Path root, String snapshot) throws IOException {
    conf.set("hbase.rootdir", root.toString());
    Scan scan = new Scan().setRaw(true).readAllVersions();
    try (TableSnapshotScanner scanner = new TableSnapshotScanner(conf, root, scratch, snapshot, scan)) {
      for (Result row : scanner) {
        for (Cell c : row.rawCells()) {
          System.out.printf("%s/%s:%s/%d/%s %s%n", Bytes.toString(row.getRow()), Bytes.toString(CellUtil.cloneFamily(c)),
            Bytes.toString(CellUtil.cloneQualifier(c)), c.getTimestamp(), c.getType(), Bytes.toString(CellUtil.cloneValue(c)));
        }
      }
    }
  }

  static ColumnFamilyDescriptorBuilder family(String name, Algorithm compression, DataBlockEncoding encoding) {
    return ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(name)).setMaxVersions(3).setBlocksize(1024)
      .setCompressionType(compression).setDataBlockEncoding(encoding);
  }

  // Compactions would change what raw scans see, and rewrite links and references.
  static TableDescriptorBuilder table(TableName name) {
    return TableDescriptorBuilder.newBuilder(name).setCompactionEnabled(false)
      .setColumnFamily(family("a", Algorithm.GZ, DataBlockEncoding.FAST_DIFF).build());
  }

  static void fill(Path scratch) throws Exception {
    admin.createNamespace(NamespaceDescriptor.create("shop").addConfiguration("owner", "sales").build());
    TableName base = TableName.valueOf("shop:base.v-1"), copy = TableName.valueOf("copy"), old = TableName.valueOf("old");
    admin.createTable(table(base).setValue("purpose", "tests")
      .setColumnFamily(family("b", Algorithm.SNAPPY, DataBlockEncoding.PREFIX).setBloomFilterType(BloomType.ROWCOL)
        .setKeepDeletedCells(KeepDeletedCells.TRUE).build())
      .setColumnFamily(family("c", Algorithm.ZSTD, DataBlockEncoding.ROW_INDEX_V1).setNewVersionBehavior(true).build())
      .setColumnFamily(family("m", Algorithm.LZ4, DataBlockEncoding.DIFF).setMobEnabled(true).setMobThreshold(20).build())
      .build(), new byte[][] {row(20)});
    write(base, 0, ROWS);
    admin.flush(base);
    load(base, new Path(scratch, "load"));
    write(base, 0, ROWS);
    admin.snapshot("whole", base);

    // A clone has links. A split makes references, to links too, and links to files that lie on one side.
    admin.cloneSnapshot("whole", copy);
    write(copy, 50, ROWS);
    admin.flush(copy);
    for (TableName name : List.of(base, copy)) {
      admin.split(name, row(40));
      while (admin.getRegions(name).size() < 3 || !admin.getClusterMetrics().getRegionStatesInTransition().isEmpty()) {
        Thread.sleep(50);
      }
    }
    write(base, 30, 50);
    admin.snapshot("split", base);
    admin.snapshot("links", copy);
    admin.snapshot(new SnapshotDescription("first-layout", base, SnapshotType.FLUSH, null, -1, 0, Map.of()));

    admin.createTable(table(old).setRegionReplication(2).build(), new byte[][] {row(20), row(40)});
    write(old, 0, ROWS);
    admin.mergeRegionsAsync(admin.getRegions(old).stream().filter(r -> r.getReplicaId() == 0).skip(1)
      .map(RegionInfo::getEncodedNameAsBytes).toArray(byte[][]::new), false).get();
    admin.snapshot("merged", old);
  }

  static void compact() throws Exception {
    TableName name = TableName.valueOf("compacted");
    admin.createTable(table(name).setCompactionEnabled(true).build());
    write(name, 0, ROWS);
    admin.flush(name);
    write(name, 0, ROWS);
    admin.snapshot("uncompacted", name);
    admin.majorCompact(name);
    while (admin.getRegionMetrics(admin.getRegionServers().iterator().next(), name).get(0).getStoreFileCount() > 1) {
      Thread.sleep(50);
    }
    admin.snapshot("compacted", name);
    admin.disableTable(name);
    admin.deleteTable(name);
  }

  static byte[] row(int i) {
    return Bytes.toBytes(String.format("r%02d", i));
  }

  // Timestamps are few, so that files hold equal keys and their order matters.
  static void write(TableName name, int from, int to) throws Exception {
    List<Row> batch = new ArrayList<>();
    for (byte[] family : admin.getDescriptor(name).getColumnFamilyNames()) {
      for (int i = from; i < to; i++) {
        byte[] qualifier = {(byte) ('p' + random.nextInt(2))};
        long time = 1 + random.nextInt(4);
        batch.add(switch (random.nextInt(16)) {
          case 0 -> new Delete(row(i)).addColumn(family, qualifier, time);
          case 1 -> new Delete(row(i)).addColumns(family, qualifier, time);
          case 2 -> new Delete(row(i)).addFamily(family, time);
          case 3 -> new Delete(row(i)).addFamilyVersion(family, time);
          case 4 -> new Put(row(i)).addColumn(family, qualifier, time, value()).setTTL(1L << 50);
          default -> new Put(row(i)).addColumn(family, qualifier, time, value());
        });
      }
    }
    try (Table table = connection.getTable(name)) {
      table.batch(batch, new Object[batch.size()]);
    }
  }

  static byte[] value() {
    return Bytes.toBytes(Integer.toHexString(random.nextInt()).repeat(1 + random.nextInt(5)));
  }

  static void load(TableName name, Path dir) throws IOException {
    try (HFile.Writer writer = HFile.getWriterFactoryNoCache(conf).withPath(dir.getFileSystem(conf), new Path(dir, "a/file"))
      .withFileContext(new HFileContextBuilder().build()).create()) {
      for (int i = 20; i < ROWS; i++) {
        for (long time = 3; time > 1; time--) {
          writer.append(new KeyValue(row(i), Bytes.toBytes("a"), Bytes.toBytes("p"), time, Bytes.toBytes("loaded")));
        }
      }
    }
    BulkLoadHFiles.create(conf).bulkLoad(name, dir);
  }
}
