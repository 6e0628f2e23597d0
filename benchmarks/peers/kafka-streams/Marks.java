import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.streams.state.KeyValueStore;

/** The stretches of each segment that were counted, in a logged store. */
final class Marks {
    private Marks() {}

    /** Marks the batch's stretch, and gives the bounds that were marked before. */
    static long[] mark(KeyValueStore<Long, byte[]> store, Envelopes.Batch batch) {
        byte[] stored = store.get(batch.segment());
        long[] before = new long[stored == null ? 0 : stored.length / 8];
        if (stored != null) ByteBuffer.wrap(stored).asLongBuffer().get(before);
        ByteBuffer marked = ByteBuffer.allocate(8 * before.length + 16);
        long after = batch.after(), through = batch.through();
        int at = 0;
        for (; at < before.length && before[at + 1] < after; at += 2) marked.putLong(before[at]).putLong(before[at + 1]);
        for (; at < before.length && before[at] <= through; at += 2) {
            after = Math.min(after, before[at]);
            through = Math.max(through, before[at + 1]);
        }
        marked.putLong(after).putLong(through);
        for (; at < before.length; at++) marked.putLong(before[at]);
        store.put(batch.segment(), Arrays.copyOf(marked.array(), marked.position()));
        return before;
    }

    static boolean holds(long[] bounds, long position) {
        for (int at = 0; at < bounds.length; at += 2) {
            if (bounds[at] < position && position <= bounds[at + 1]) return true;
        }
        return false;
    }
}
