import java.util.ArrayList;
import java.util.List;

/** The names of the series, by their hash. It is small, and is not kept in a store, which favours the peer. */
final class Catalog {
    private static final int SLOTS = 1 << 14;
    private final long[] hashes = new long[SLOTS];
    private final int[] indexes = new int[SLOTS];
    final List<String[]> names = new ArrayList<>();

    private int slot(long hash) {
        int slot = (int) (hash >>> 40) & SLOTS - 1;
        while (hashes[slot] != 0 && hashes[slot] != hash) slot = slot + 1 & SLOTS - 1;
        return slot;
    }

    int indexOf(long hash) {
        int slot = slot(hash);
        return hashes[slot] == 0 ? -1 : indexes[slot];
    }

    void add(long hash, String metric, String labels) {
        int slot = slot(hash);
        hashes[slot] = hash;
        indexes[slot] = names.size();
        names.add(new String[] {metric, labels});
    }
}
