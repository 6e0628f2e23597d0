import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** A service at a gentle pace, with one fault or none. Usage: Shop healthy|leak|promote|explicit SECONDS */
public class Shop {
    private static final int TICKS_PER_SECOND = 10;

    private record Held(int untilTick, byte[] data) {}

    public static void main(String[] arguments) throws InterruptedException {
        String fault = arguments[0];
        Random random = new Random(1);
        List<byte[]> forever = new ArrayList<>();
        for (int i = 0; i < 16_000; i++) {
            forever.add(new byte[1024]);
        }
        ArrayDeque<Held> sessions = new ArrayDeque<>();
        ArrayDeque<Held> carts = new ArrayDeque<>();
        ArrayDeque<Held> results = new ArrayDeque<>();
        byte[][] requests = new byte[64][];
        long start = System.nanoTime();
        for (int tick = 0; tick < Integer.parseInt(arguments[1]) * TICKS_PER_SECOND; tick++) {
            double load = 1 + 0.3 * Math.sin(tick / 700.0) + 0.2 * random.nextDouble();
            for (int i = 0; i < 250 * load; i++) {
                requests[i % requests.length] = new byte[4096];
            }
            hold(sessions, tick, 900, (int) (6 * load));
            hold(carts, tick, 130, (int) (10 * load));
            if (fault.equals("leak")) {
                for (int i = 0; i < 11 * load; i++) {
                    forever.add(new byte[1024]);
                }
            } else if (fault.equals("promote")) {
                hold(results, tick, 25, (int) (450 * load));
            } else if (fault.equals("explicit") && tick % 150 == 149) {
                System.gc();
            }
            long dueMs = (tick + 1) * 1000L / TICKS_PER_SECOND - (System.nanoTime() - start) / 1_000_000;
            Thread.sleep(Math.max(dueMs, 0));
        }
        System.out.println(forever.size());
    }

    private static void hold(ArrayDeque<Held> queue, int tick, int lifeTicks, int count) {
        for (int i = 0; i < count; i++) {
            queue.add(new Held(tick + lifeTicks, new byte[1024]));
        }
        while (queue.peek().untilTick() <= tick) {
            queue.remove();
        }
    }
}
