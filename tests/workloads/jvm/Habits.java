import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.lang.ref.SoftReference;

/** Common memory habits, sick and healthy. Usage: Habits HABIT SECONDS GARBAGE_MB_A_SECOND [MB [RATE]] */
public class Habits {
    private static final int MB = 1 << 20;
    private static final int TICKS_PER_SECOND = 25;
    private static final Random random = new Random(7);
    private static final List<Object> kept = new ArrayList<>();
    private static final Map<Integer, Object> map = new HashMap<>();
    private static final LinkedHashMap<Integer, Object> lru = new LinkedHashMap<>(16, 0.75f, true);
    private static final ArrayDeque<Object> queue = new ArrayDeque<>();
    private static volatile Object sink;

    public static void main(String[] arguments) throws InterruptedException {
        double[] numbers = new double[4];
        for (int i = 1; i < arguments.length; i++) {
            numbers[i - 1] = Double.parseDouble(arguments[i]);
        }
        int ticks = (int) (numbers[0] * TICKS_PER_SECOND);
        long startNanos = System.nanoTime();
        for (int tick = 0; tick < ticks; tick++) {
            for (double left = numbers[1] * MB / TICKS_PER_SECOND; left > 0; left -= 4096) {
                sink = new byte[random.nextInt(8192)];
            }
            work(arguments[0], tick, ticks, (int) (numbers[2] * MB), (int) (numbers[3] * MB / TICKS_PER_SECOND));
            Thread.sleep(Math.max(0, (tick + 1) * 1000L / TICKS_PER_SECOND - (System.nanoTime() - startNanos) / 1_000_000));
        }
    }

    private static void work(String habit, int tick, int ticks, int bytes, int bytesPerTick) {
        switch (habit) {
            // Healthy.
            case "steady" -> keep(tick == 0 ? bytes : 0, 64 * 1024);
            case "warm" -> keep(tick < ticks / 3 ? bytes / (ticks / 3) : 0, 16 * 1024);
            case "step" -> keep(tick == 0 || tick == ticks / 2 ? bytes : 0, 16 * 1024);
            case "spike" -> {
                keep(tick < 50 ? bytes / 50 : 0, 8 * 1024);
                if (tick == 75) {
                    kept.subList(kept.size() / 8, kept.size()).clear();
                }
            }
            case "lru" -> {
                for (int i = 0; i < bytesPerTick / 2048; i++) {
                    lru.computeIfAbsent(random.nextInt(bytes / 512), key -> new byte[2000]);
                    if (lru.size() > bytes / 2048) {
                        lru.remove(lru.keySet().iterator().next());
                    }
                }
            }
            case "memo" -> {
                for (int i = 0; i < bytesPerTick / 2048; i++) {
                    map.computeIfAbsent(random.nextInt(bytes / 2048), key -> new byte[2000]);
                }
            }
            case "ring" -> {
                for (int i = 0; i < bytesPerTick / 8192; i++) {
                    queue.add(new byte[8192]);
                    if (queue.size() > bytes / 8192) {
                        queue.remove();
                    }
                }
            }
            case "bursts" -> {
                int phase = tick % (ticks / 5);
                keep(phase < ticks / 15 ? bytes / (ticks / 15) : 0, 32 * 1024);
                if (phase == ticks / 10) {
                    kept.clear();
                }
            }
            case "buffers" -> sink = tick % 5 == 0 ? new byte[bytes] : null;
            case "soft" -> {
                for (int i = 0; i < bytesPerTick / 16384; i++) {
                    kept.add(new SoftReference<>(new byte[16384]));
                }
            }
            // Sick.
            case "leak" -> keep(tick == 0 ? bytes : bytesPerTick, 4096);
            case "lateleak" -> keep(tick == 0 ? bytes : tick > ticks / 2 ? bytesPerTick : 0, 4096);
            case "chunkleak" -> keep(tick % TICKS_PER_SECOND == 0 ? bytesPerTick * TICKS_PER_SECOND : 0, bytes);
            case "mapleak" -> {
                for (int i = 0; i < bytesPerTick / 400; i++) {
                    map.put(map.size(), new String[] {"session-" + map.size(), new String(new byte[220])});
                }
            }
            case "gcleak", "gcsteady" -> {
                keep(tick == 0 ? bytes : bytesPerTick, 4096);
                if (tick % (ticks / 10) == 0) {
                    System.gc();
                }
            }
            case "direct" -> sink = ByteBuffer.allocateDirect(bytesPerTick);
            default -> throw new IllegalArgumentException(habit);
        }
    }

    private static void keep(int bytes, int pieceBytes) {
        for (int left = bytes; left > 0; left -= pieceBytes) {
            kept.add(new byte[Math.min(left, pieceBytes)]);
        }
    }
}
