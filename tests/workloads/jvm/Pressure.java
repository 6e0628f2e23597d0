import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Makes a 64 MB heap do every kind of collection in a second or so: it ages and replaces long-lived
 * objects, allocates large arrays and asks for one full collection. With "exhaust" it then fills the heap
 * and dies of it. Usage: Pressure ROUNDS [exhaust]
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
        List<byte[]> hoard = new ArrayList<>();
        while (arguments.length > 1) {
            hoard.add(new byte[16 * 1024]);
        }
    }
}
