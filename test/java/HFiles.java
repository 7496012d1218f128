import java.io.*;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.*;
import org.apache.hadoop.hbase.regionserver.*;
import org.apache.hadoop.hbase.util.*;

/**
 * HBase's own store file code, for hfile_test.go. Beside each FILE lies FILE.cells: for each cell, its length, its
 * KeyValue bytes and an eight-byte sequence number.
 *
 * <pre>
 * check FILE...                   fails unless HBase finds exactly those cells; prints a line of facts for each file,
 *                                 then what `hbase hfile` says of the first
 * write FILE,key=value,... ...    writes those cells with HBase's writer
 * </pre>
 */
public class HFiles {
  public static void main(String[] args) throws Exception {
    Configuration base = HBaseConfiguration.create();
    base.size(); // parses its XML once, for all the copies
    for (String arg : Arrays.copyOfRange(args, 1, args.length)) {
      String[] parts = arg.split(",");
      Configuration conf = new Configuration(base);
      for (int i = 1; i < parts.length; i++) conf.set(parts[i].split("=")[0], parts[i].split("=")[1]);
      FileSystem fs = FileSystem.getLocal(conf).getRawFileSystem();
      try {
        if (args[0].equals("write")) write(conf, fs, new Path(parts[0]), cells(parts[0]));
        else check(conf, fs, new Path(parts[0]), cells(parts[0]));
      } catch (Throwable e) {
        throw new AssertionError(arg, e);
      }
    }
    if (args[0].equals("check")) {
      new HFilePrettyPrinter(base).run(new String[] {"-m", "-s", "-k", "-b", "-h", "-v", "-f", "file://" + args[1]});
    }
  }

  static List<KeyValue> cells(String file) throws IOException {
    List<KeyValue> cells = new ArrayList<>();
    for (ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(new File(file + ".cells").toPath())); in.hasRemaining(); ) {
      byte[] bytes = new byte[in.getInt()];
      in.get(bytes);
      KeyValue cell = new KeyValue(bytes, 0, bytes.length);
      cell.setSequenceId(in.getLong());
      cells.add(cell);
    }
    return cells;
  }

  static void write(Configuration conf, FileSystem fs, Path path, List<KeyValue> cells) throws IOException {
    HFileContext context = new HFileContextBuilder().withBlockSize(conf.getInt("block", 65536))
        .withIncludesTags(conf.getBoolean("tags", false)).withIncludesMvcc(conf.getBoolean("seqs", true))
        .withCompressTags(conf.getBoolean("compressTags", true)).withBytesPerCheckSum(conf.getInt("span", 16384))
        .withChecksumType(ChecksumType.valueOf(conf.get("checksum", "CRC32C")))
        .withCompression(Compression.Algorithm.valueOf(conf.get("compression", "NONE")))
        .withDataBlockEncoding(DataBlockEncoding.valueOf(conf.get("encoding", "NONE"))).build();
    StoreFileWriter writer = new StoreFileWriter.Builder(conf, CacheConfig.DISABLED, fs).withFilePath(path)
        .withBloomType(BloomType.valueOf(conf.get("bloom", "ROW"))).withMaxKeyCount(cells.size())
        .withFileContext(context).build();
    for (KeyValue cell : cells) writer.append(cell);
    if (conf.getBoolean("meta", false)) {
      HFile.Writer inner = (HFile.Writer) call(writer, "getLiveFileWriter");
      inner.appendMetaBlock("extra", new org.apache.hadoop.io.Text("a meta block"));
    }
    writer.appendMetadata(1L << 40, true);
    writer.close();
  }

  static void check(Configuration conf, FileSystem fs, Path path, List<KeyValue> cells) throws IOException {
    HStoreFile file = new HStoreFile(
        StoreFileInfo.createStoreFileInfoForHFile(conf, fs, path, true), BloomType.ROW, CacheConfig.DISABLED);
    file.initReader();
    StoreFileReader reader = file.getReader();
    StoreFileScanner scanner = file.getPreadScanner(false, Long.MAX_VALUE, 0, false);
    scanner.seek(KeyValue.LOWESTKEY);
    for (KeyValue cell : cells) expect("scan", cell, scanner.next());
    expect("end of scan", null, scanner.next());

    int absent = 0, passed = 0, stride = 1 + cells.size() / 200;
    KeyValue rowBefore = null, rowStart = null;
    for (int i = 0; i < cells.size(); i++) {
      KeyValue cell = cells.get(i);
      byte[] row = CellUtil.cloneRow(cell);
      boolean newRow = i == 0 || !CellUtil.matchingRows(cells.get(i - 1), cell);
      if (newRow) {
        rowBefore = rowStart;
        rowStart = cell;
        absent++;
        if (mayContain(reader, Bytes.add(row, Bytes.toBytes("-absent")), new byte[0])) passed++;
      }
      if (!mayContain(reader, row, CellUtil.cloneQualifier(cell))) throw new AssertionError("the bloom filter lacks " + cell);
      if (i % stride != 0) continue;
      if (i == 0 || CellComparator.getInstance().compare(withoutSeq(cells.get(i - 1)), withoutSeq(cell)) != 0) {
        scanner.seek(withoutSeq(cell));
        expect("seek", cell, scanner.peek());
      }
      scanner.seek(KeyValueUtil.createFirstOnRow(row));
      expect("seek to row", rowStart, scanner.peek());
      scanner.seekToPreviousRow(cell);
      expect("reverse seek", rowBefore, scanner.peek());
    }
    if (rowStart != null) {
      scanner.seekToLastRow();
      expect("last row", rowStart, scanner.peek());
    }

    HFile.Reader hfile = reader.getHFileReader();
    int middle = -1;
    if (!cells.isEmpty()) {
      Cell key = hfile.midKey().get();
      for (middle = 0; PrivateCellUtil.compareKeyIgnoresMvcc(CellComparator.getInstance(), cells.get(middle), key) < 0; ) middle++;
    }
    System.out.printf("{\"Cells\":%d,\"Levels\":%d,\"Middle\":%d,\"Absent\":%d,\"Passed\":%d,\"MaxSeq\":%d,\"Major\":%b,"
        + "\"MinTime\":%d,\"MaxTime\":%d,\"EarliestPut\":%d,\"FamilyDeletes\":%d,\"Format\":\"%s %s %s\"}%n",
        reader.getEntries(), hfile.getTrailer().getNumDataIndexLevels(), middle, absent, passed, file.getMaxSequenceId(),
        file.isMajorCompactionResult(), file.getMinimumTimestamp().orElse(-1), file.getMaximumTimestamp().orElse(-1),
        Bytes.toLong(file.getMetadataValue(HStoreFile.EARLIEST_PUT_TS)), reader.getDeleteFamilyCnt(),
        hfile.getTrailer().getCompressionCodec(), hfile.getDataBlockEncoding(), reader.getBloomFilterType());
    file.closeStoreFile(true);
  }

  /** Asks as a get of one column does. */
  static boolean mayContain(StoreFileReader reader, byte[] row, byte[] qualifier) {
    if (reader.getBloomFilterType() == BloomType.NONE) return true; // asking would need a store's metrics
    SortedSet<byte[]> columns = new TreeSet<>(Bytes.BYTES_COMPARATOR);
    columns.add(qualifier);
    return (Boolean) call(reader, "passesBloomFilter", new Scan(new Get(row)), columns);
  }

  /** Calls a method that is not public. */
  static Object call(Object target, String name, Object... args) {
    var method = Arrays.stream(target.getClass().getDeclaredMethods()).filter(m -> m.getName().equals(name)).findAny().get();
    method.setAccessible(true);
    try {
      return method.invoke(target, args);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  static KeyValue withoutSeq(KeyValue cell) {
    return new KeyValue(cell.getBuffer());
  }

  static void expect(String what, KeyValue wanted, Cell got) {
    boolean same = wanted == null || got == null ? wanted == got
        : Arrays.equals(wanted.getBuffer(), KeyValueUtil.copyToNewByteArray(got)) && wanted.getSequenceId() == got.getSequenceId();
    if (!same) throw new AssertionError(what + ": wanted " + wanted + ", got " + got);
  }
}
