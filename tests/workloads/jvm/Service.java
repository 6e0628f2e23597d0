import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * A paced service whose memory habits are set by NAME=NUMBER arguments. Sizes are MB, rates MB a second.
 *
 * <pre>
 * seconds       how long to run
 * garbage       rate of objects that die at once
 * wave          period in seconds over which the load swings between 30% and 170%
 * base          data loaded at the start and kept
 * cache         size of a cache with random eviction; cache_rate is the rate of entries put in
 * leak          rate of objects kept for ever; leak_after is the second at which it starts
 * direct_leak   rate of direct buffers kept for ever
 * request       rate of objects that live for request_seconds
 * batch         data that a job builds up and drops, every batch_every seconds
 * nodes         millions of small linked objects kept, which make a full collection slow
 * explicit      seconds between calls of System.gc()
 * </pre>
 */
public class Service {
    private static final int TICKS_PER_SECOND = 20;
    private static final int BLOCK_BYTES = 1008; // 1 KB with its header
    private static final Map<String, Double> options = new HashMap<>();
    private static final Map<String, Double> owed = new HashMap<>();

    private static final List<Object> kept = new ArrayList<>();
    private static final List<byte[]> cache = new ArrayList<>();
    private static final List<byte[]> batch = new ArrayList<>();
    private static final ArrayDeque<byte[]> requests = new ArrayDeque<>();
    private static final byte[][] brief = new byte[16][];
    private static final Random random = new Random(1);

    private record Node(Node next) {}

    public static void main(String[] arguments) throws InterruptedException {
        for (String argument : arguments) {
            options.put(argument.split("=")[0], Double.parseDouble(argument.split("=")[1]));
        }
        for (int i = 0; i < option("base") * 1024; i++) {
            kept.add(new byte[BLOCK_BYTES]);
        }
        for (int chain = 0; chain < option("nodes") * 1000; chain++) {
            Node head = null;
            for (int i = 0; i < 1000; i++) {
                head = new Node(head);
            }
            kept.add(head);
        }
        long startNanos = System.nanoTime();
        for (long tick = 1; (System.nanoTime() - startNanos) / 1e9 < option("seconds"); tick++) {
            work(tick);
            Thread.sleep(Math.max(0, tick * 1000 / TICKS_PER_SECOND - (System.nanoTime() - startNanos) / 1_000_000));
        }
    }

    private static void work(long tick) {
        double second = (double) tick / TICKS_PER_SECOND;
        double load = option("wave") > 0 ? 1 - 0.7 * Math.cos(2 * Math.PI * second / option("wave")) : 1;
        for (int i = blocksDue("garbage", option("garbage") * load); i > 0; i--) {
            brief[i % brief.length] = new byte[BLOCK_BYTES];
        }
        for (int i = blocksDue("cache", option("cache_rate") * load); i > 0; i--) {
            if (cache.size() < option("cache") * 1024) {
                cache.add(new byte[BLOCK_BYTES]);
            } else {
                cache.set(random.nextInt(cache.size()), new byte[BLOCK_BYTES]);
            }
        }
        for (int i = blocksDue("leak", second < option("leak_after") ? 0 : option("leak") * load); i > 0; i--) {
            kept.add(new byte[BLOCK_BYTES]);
        }
        if (option("direct_leak") > 0) {
            kept.add(ByteBuffer.allocateDirect(1024 * blocksDue("direct", option("direct_leak"))));
        }
        for (int i = blocksDue("request", option("request") * load); i > 0; i--) {
            requests.add(new byte[BLOCK_BYTES]);
            while (requests.size() > option("request") * load * option("request_seconds") * 1024) {
                requests.remove();
            }
        }
        if (option("batch") > 0) {
            for (int i = blocksDue("batch", option("batch") / option("batch_every")); i > 0; i--) {
                batch.add(new byte[BLOCK_BYTES]);
            }
            if (isDue("batch_every", tick)) {
                batch.clear();
            }
        }
        if (isDue("explicit", tick)) {
            System.gc();
        }
    }

    private static double option(String name) {
        return options.getOrDefault(name, 0.0);
    }

    private static boolean isDue(String period, long tick) {
        return option(period) > 0 && tick % Math.round(option(period) * TICKS_PER_SECOND) == 0;
    }

    /** Carries the fraction over, so that slow rates are met too. */
    private static int blocksDue(String account, double megabytesPerSecond) {
        double due = owed.getOrDefault(account, 0.0) + megabytesPerSecond * 1024 / TICKS_PER_SECOND;
        owed.put(account, due % 1);
        return (int) due;
    }
}
