// A JVM to measure. For each line of input, it allocates that many MiB, or for "gc" collects, or
// for "dump" stops at a safepoint that is no collection. It answers with the bytes allocated so far.
import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

public class Churn {
    static final byte[][] live = new byte[8192][];

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Thread.currentThread().setName("churner");
        for (String line; (line = input.readLine()) != null; ) {
            if (line.equals("gc"))
                System.gc();
            else if (line.equals("dump"))
                threads.dumpAllThreads(false, false);
            else
                for (int i = 0; i < Integer.parseInt(line) * 1024; i++)
                    live[i % live.length] = new byte[1008];
            System.out.println(threads.getThreadAllocatedBytes(Thread.currentThread().getId()));
        }
    }
}
