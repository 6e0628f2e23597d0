import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Makes a 64 MB heap do every kind of collection in a second or so: it ages and replaces long-lived
 * objects, allocates large arrays and asks for one full collection. About 20 MB stay live. It prints the
 * JVM's own counts. With "exhaust" it then fills the heap and dies of it.
 * Usage: Pressure ROUNDS [exhaust]
 */
public class Pressure {
    static final byte[][] KEPT = new byte[20000][];
    static byte[] brief;

    public static void main(String[] arguments) throws InterruptedException {
        Random random = new Random(1);
        int rounds = Integer.parseInt(arguments[0]);
        for (int i = 0; i < KEPT.length; i++) {
            KEPT[i] = new byte[1024];
        }
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < 4000; i++) {
                brief = new byte[1024];
                if (i % 4 == 0) {
                    KEPT[random.nextInt(KEPT.length)] = new byte[1024];
                }
            }
            if (round % 10 == 5) {
                brief = new byte[1500 * 1024];
            }
            if (round == rounds / 2) {
                System.gc();
            }
            System.out.println("round " + round + " of the application's own output");
            Thread.sleep(5);
        }
        System.out.println("counting");
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            System.out.println("collections of " + collector.getName() + "=" + collector.getCollectionCount());
        }
        com.sun.management.ThreadMXBean threads =
                (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        System.out.println("allocated=" + threads.getThreadAllocatedBytes(Thread.currentThread().getId()));
        System.out.println("counted");
        List<byte[]> hoard = new ArrayList<>();
        while (arguments.length > 1) {
            hoard.add(new byte[16 * 1024]);
        }
    }
}
