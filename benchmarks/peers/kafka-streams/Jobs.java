import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.avro.Schema;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** The same job twice: on the Processor API, and on the DSL. Stores are in memory, cached and logged. */
final class Jobs {
    /** An empty message follows the input of each partition, and closes all that is open. */
    private static final long END_NS = Long.MAX_VALUE / 2;
    private static final Duration GRACE = Duration.ofSeconds(2);
    @SuppressWarnings("removal") // Its one abstract method is the deprecated one.
    private static final StreamPartitioner<byte[], byte[]> FIRST_PARTITION = (topic, key, value, count) -> Optional.of(Set.of(0));

    private record Piece(Envelopes.Batch batch, int from, int to, long[] seen) {
        Window addTo(Window window) {
            long[] samples = batch.samples();
            window.description = batch.description();
            for (int at = from; at < to; at += Envelopes.STRIDE) {
                if (!Marks.holds(seen, samples[at])) window.add(samples[at + 1], samples[at + 2], samples[at + 3], samples[at + 4]);
            }
            return window;
        }

        long time() {
            return batch.samples()[from + 1];
        }

        long start() {
            return time() / Window.WIDTH_NS * Window.WIDTH_NS;
        }
    }

    private final Schema envelope;
    private final byte[] header;
    private final Runnable onPartitionEnd;
    private final Catalog catalog = new Catalog();

    Jobs(Schema envelope, byte[] header, Runnable onPartitionEnd) {
        this.envelope = envelope;
        this.header = header;
        this.onPartitionEnd = onPartitionEnd;
    }

    /** Decodes, de-duplicates, and cuts each batch where its window changes. */
    private static List<Piece> pieces(List<Envelopes.Batch> batches, KeyValueStore<Long, byte[]> marks) {
        List<Piece> pieces = new ArrayList<>();
        for (Envelopes.Batch batch : batches) {
            long[] seen = Marks.mark(marks, batch), samples = batch.samples();
            for (int from = 0, to = 0; from < samples.length; from = to) {
                long start = samples[from + 1] / Window.WIDTH_NS * Window.WIDTH_NS;
                while (to < samples.length && samples[to + 1] >= start && samples[to + 1] < start + Window.WIDTH_NS) to += Envelopes.STRIDE;
                pieces.add(new Piece(batch, from, to, seen));
            }
        }
        return pieces;
    }

    private final class Folding extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
        private final Envelopes envelopes = new Envelopes(envelope, catalog);
        private KeyValueStore<Long, byte[]> marks;
        private KeyValueStore<byte[], byte[]> windows;
        private Outbox outbox;
        private long closedUntil;

        @Override
        public void init(ProcessorContext<byte[], byte[]> context) {
            marks = context.getStateStore("marks");
            windows = context.getStateStore("windows");
            outbox = new Outbox(catalog, header, message -> context.forward(new Record<>(null, message, System.currentTimeMillis())));
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            if (record.value().length == 0) {
                close(END_NS);
                onPartitionEnd.run();
                return;
            }
            for (Piece piece : pieces(envelopes.read(record.value()), marks)) {
                byte[] key = ByteBuffer.allocate(16).putLong(piece.start()).putLong(piece.batch().process()).array();
                windows.put(key, piece.addTo(Window.from(windows.get(key))).bytes());
                long until = (piece.time() - GRACE.toNanos()) / Window.WIDTH_NS * Window.WIDTH_NS;
                if (until > closedUntil) close(until);
            }
        }

        private void close(long until) {
            closedUntil = until;
            List<byte[]> closed = new ArrayList<>();
            try (var due = windows.range(new byte[16], ByteBuffer.allocate(16).putLong(until).array())) {
                due.forEachRemaining(entry -> {
                    ByteBuffer key = ByteBuffer.wrap(entry.key);
                    outbox.add(key.getLong(8), key.getLong(0), Window.from(entry.value));
                    closed.add(entry.key);
                });
            }
            closed.forEach(key -> windows.put(key, null));
            outbox.flush();
        }
    }

    private static <K> StoreBuilder<KeyValueStore<K, byte[]>> store(String name, Serde<K> keys) {
        return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), keys, Serdes.ByteArray()).withCachingEnabled();
    }

    Topology processorApi(String input, String output) {
        return new Topology().addSource("events", input).addProcessor("fold", Folding::new, "events")
            .addStateStore(store("marks", Serdes.Long()), "fold").addStateStore(store("windows", Serdes.ByteArray()), "fold")
            .addSink("out", output, FIRST_PARTITION, "fold");
    }

    /** Keyed by host, as the input is: a change of key would cost the DSL a trip through another topic. */
    Topology dsl(String input, String output) {
        StreamsBuilder builder = new StreamsBuilder().addStateStore(store("marks", Serdes.Long()));
        Duration width = Duration.ofNanos(Window.WIDTH_NS);
        builder.<byte[], byte[]>stream(input)
            .processValues(() -> new ContextualFixedKeyProcessor<byte[], byte[], List<Piece>>() {
                private final Envelopes envelopes = new Envelopes(envelope, catalog);

                @Override
                public void process(FixedKeyRecord<byte[], byte[]> record) {
                    if (record.value().length == 0) {
                        context().forward(record.withValue(List.<Piece>of()).withTimestamp(System.currentTimeMillis() + 600_000));
                        onPartitionEnd.run();
                        return;
                    }
                    List<Piece> pieces = pieces(envelopes.read(record.value()), context().getStateStore("marks"));
                    for (int from = 0, to = 0; from < pieces.size(); from = to) {
                        while (to < pieces.size() && pieces.get(to).start() == pieces.get(from).start()) to++;
                        context().forward(record.withValue(pieces.subList(from, to)).withTimestamp(pieces.get(from).time() / 1_000_000));
                    }
                }
            }, "marks")
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeAndGrace(width, GRACE))
            .aggregate(HashMap<Long, Window>::new, (host, pieces, windows) -> {
                pieces.forEach(piece -> piece.addTo(windows.computeIfAbsent(piece.batch().process(), process -> Window.from(null))));
                return windows;
            }, Materialized.<byte[], HashMap<Long, Window>>as(Stores.inMemoryWindowStore("windows", width.plus(GRACE), width, false))
                .withKeySerde(Serdes.ByteArray()).withValueSerde(Serdes.serdeFrom(Jobs::bytes, Jobs::windows)))
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream()
            .process(() -> new ContextualProcessor<Windowed<byte[]>, HashMap<Long, Window>, byte[], byte[]>() {
                private Outbox outbox;

                @Override
                public void init(ProcessorContext<byte[], byte[]> context) {
                    outbox = new Outbox(catalog, header, message -> context.forward(new Record<>(null, message, System.currentTimeMillis())));
                    context.schedule(Duration.ofSeconds(1), PunctuationType.WALL_CLOCK_TIME, now -> outbox.flush());
                }

                @Override
                public void process(Record<Windowed<byte[]>, HashMap<Long, Window>> record) {
                    record.value().forEach((process, window) -> outbox.add(process, record.key().window().start() * 1_000_000, window));
                }
            })
            .to(output, Produced.with(Serdes.ByteArray(), Serdes.ByteArray(), FIRST_PARTITION));
        return builder.build();
    }

    private static byte[] bytes(String topic, HashMap<Long, Window> windows) {
        if (windows == null) return null;
        ByteBuffer out = ByteBuffer.allocate(windows.values().stream().mapToInt(window -> 8 + window.size()).sum()).order(ByteOrder.nativeOrder());
        windows.forEach((process, window) -> window.write(out.putLong(process)));
        return out.array();
    }

    private static HashMap<Long, Window> windows(String topic, byte[] bytes) {
        if (bytes == null) return null;
        HashMap<Long, Window> windows = new HashMap<>();
        for (ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()); in.hasRemaining(); ) windows.put(in.getLong(), Window.read(in));
        return windows;
    }
}
