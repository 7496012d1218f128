import java.io.*;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.util.*;

/**
 * Runs several of HBase's tools in one JVM, as their main methods would. A line of input is a class and its
 * arguments, with tabs between them. What the tool prints is followed by a line "exit STATUS".
 */
public class Tools {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split("\t");
      Configuration conf = HBaseConfiguration.create();
      Class<?> type = Class.forName("org.apache.hadoop.hbase." + words[0]);
      Tool tool;
      try {
        tool = (Tool) type.getConstructor().newInstance();
      } catch (NoSuchMethodException e) {
        tool = (Tool) type.getConstructor(Configuration.class).newInstance(conf);
      }
      System.out.println("\nexit " + ToolRunner.run(conf, tool, Arrays.copyOfRange(words, 1, words.length)));
    }
    System.exit(0);
  }
}
