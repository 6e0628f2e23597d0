import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Random;

/**
 * Does what each line of standard input says, answers "done" on standard error, and is idle in between.
 * "churn N" allocates N megabytes with mixed lifetimes, "young" allocates up to the next collection,
 * and "full" asks for one.
 */
public class Steps {
    static final Random random = new Random(1);
    static final byte[][] kept = new byte[1500][];
    static final byte[][] brief = new byte[16][];

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.err.println("done")) {
            if (line.startsWith("churn ")) {
                churn(Integer.parseInt(line.substring(6)) * 1000);
            } else if (line.equals("young")) {
                for (long before = collections(); collections() == before; ) {
                    churn(100);
                }
            } else if (line.equals("full")) {
                System.gc();
            }
        }
    }

    static void churn(int kilobytes) {
        for (int i = 0; i < kilobytes; i++) {
            brief[i % brief.length] = new byte[1008];
            if (i % 50 == 0) {
                kept[random.nextInt(kept.length)] = new byte[256];
            }
        }
    }

    static long collections() {
        long count = 0;
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            count += collector.getCollectionCount();
        }
        return count;
    }
}
