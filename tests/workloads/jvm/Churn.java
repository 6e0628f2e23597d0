import java.util.Random;

/** Allocates objects of mixed lifetimes, so that several ages are in use. Usage: Churn ROUNDS */
public class Churn {
    public static void main(String[] arguments) throws InterruptedException {
        Random random = new Random(1);
        byte[][] kept = new byte[2000][];
        byte[][] brief = new byte[16][];
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            for (int i = 0; i < 4000; i++) {
                brief[i % brief.length] = new byte[1024];
                if (i % 40 == 0) {
                    kept[random.nextInt(kept.length)] = new byte[512];
                }
            }
            Thread.sleep(20);
        }
    }
}
