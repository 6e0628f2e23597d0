import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.avro.io.BinaryEncoder;

/** One process's window. It is stored as flat arrays, so that reading and writing it are bulk copies. */
final class Window {
    static final long WIDTH_NS = 10_000_000_000L;
    private static final int COUNT = 0, SUM = 1, MIN = 2, MAX = 3, LAST = 4, LAST_TIME = 5, LAST_ID = 6,
        MAX_TIME = 7, MAX_ID = 8, FIGURES = 9;
    private static final double BUCKETS_PER_LOG = 32 / Math.log(2);

    byte[] description = {};
    int rows;
    private int bucketCount;
    private long[] series, figures;
    /** Sorted: the row, the bucket and its count, in 16, 16 and 32 bits. */
    private long[] buckets;

    static Window from(byte[] bytes) {
        return bytes == null ? new Window(16, 8) : read(ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()));
    }

    Window(int rowRoom, int bucketRoom) {
        series = new long[rowRoom];
        figures = new long[rowRoom * FIGURES];
        buckets = new long[bucketRoom];
    }

    static Window read(ByteBuffer in) {
        int start = in.position(), rows = in.getInt(), bucketCount = in.getInt();
        Window window = new Window(rows + 8, bucketCount + 4);
        window.rows = rows;
        window.bucketCount = bucketCount;
        window.description = new byte[in.getInt()];
        in.get(window.description).asLongBuffer().get(window.series, 0, rows)
            .get(window.figures, 0, rows * FIGURES).get(window.buckets, 0, bucketCount);
        in.position(start + window.size());
        return window;
    }

    int size() {
        return 12 + description.length + 8 * (rows * (1 + FIGURES) + bucketCount);
    }

    ByteBuffer write(ByteBuffer out) {
        int start = out.position();
        out.putInt(rows).putInt(bucketCount).putInt(description.length).put(description)
            .asLongBuffer().put(series, 0, rows).put(figures, 0, rows * FIGURES).put(buckets, 0, bucketCount);
        return out.position(start + size());
    }

    byte[] bytes() {
        return write(ByteBuffer.allocate(size()).order(ByteOrder.nativeOrder())).array();
    }

    void add(long time, long id, long seriesHash, long value) {
        int row = 0;
        while (row < rows && series[row] != seriesHash) row++;
        boolean first = row == rows;
        if (first) {
            if (rows == series.length) {
                series = Arrays.copyOf(series, 2 * rows);
                figures = Arrays.copyOf(figures, 2 * rows * FIGURES);
            }
            series[rows++] = seriesHash;
        }
        int at = row * FIGURES;
        long[] f = figures;
        f[at + COUNT]++;
        f[at + SUM] += value;
        if (first || value < f[at + MIN]) f[at + MIN] = value;
        if (first || compare(value, -time, -id, f[at + MAX], -f[at + MAX_TIME], -f[at + MAX_ID]) > 0) {
            f[at + MAX] = value;
            f[at + MAX_TIME] = time;
            f[at + MAX_ID] = id;
        }
        if (first || compare(time, id, value, f[at + LAST_TIME], f[at + LAST_ID], f[at + LAST]) > 0) {
            f[at + LAST] = value;
            f[at + LAST_TIME] = time;
            f[at + LAST_ID] = id;
        }
        if ((seriesHash & 1) == 1) count(row, value);
    }

    private static int compare(long a, long b, long c, long x, long y, long z) {
        return a != x ? Long.compare(a, x) : b != y ? Long.compare(b, y) : Long.compare(c, z);
    }

    private void count(int row, long value) {
        long bucket = value == 0 ? -2 : Long.bitCount(value) == 1
            ? 32L * Long.numberOfTrailingZeros(value) - 1 : (long) Math.ceil(Math.log(value) * BUCKETS_PER_LOG) - 1;
        long key = (long) row << 48 | bucket + 2 << 32;
        int at = -Arrays.binarySearch(buckets, 0, bucketCount, key) - 1;
        if (at == bucketCount || buckets[at] >>> 32 != key >>> 32) {
            if (bucketCount == buckets.length) buckets = Arrays.copyOf(buckets, 2 * bucketCount);
            System.arraycopy(buckets, at, buckets, at + 1, bucketCount++ - at);
            buckets[at] = key;
        }
        buckets[at]++;
    }

    /** Each row as a WindowRow. */
    void writeRows(BinaryEncoder out, long process, long start, Catalog catalog) throws IOException {
        int bucket = 0;
        for (int row = 0; row < rows; row++) {
            out.writeLong(process);
            out.writeInt(catalog.indexOf(series[row]));
            out.writeLong(start);
            out.writeBoolean(false);
            for (int figure = COUNT; figure < FIGURES; figure++) {
                boolean optional = figure >= MAX_TIME, present = !optional || (series[row] & 1) == 1;
                if (optional) out.writeIndex(present ? 1 : 0);
                if (present) out.writeLong(figures[row * FIGURES + figure]);
            }
            int first = bucket;
            while (bucket < bucketCount && buckets[bucket] >>> 48 == row) bucket++;
            for (int list = 0; list < 2; list++) {
                if (bucket > first) out.writeLong(bucket - first);
                for (int at = first; at < bucket; at++) {
                    out.writeLong(list == 0 ? (buckets[at] >>> 32 & 0xffff) - 2 : buckets[at] & 0xffffffffL);
                }
                out.writeLong(0);
            }
        }
    }
}
