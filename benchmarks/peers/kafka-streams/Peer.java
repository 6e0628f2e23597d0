import java.io.File;
import java.nio.file.Files;
import java.time.Duration;
import java.util.HexFormat;
import java.util.Map;
import java.util.Properties;
import java.util.Scanner;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import org.apache.avro.Schema;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/**
 * Usage: Peer Envelope.avsc WINDOWS_HEADER_HEX BOOTSTRAP. One JVM serves many runs, so that it is warm.
 * Each line of input is "processor|dsl INPUT OUTPUT PARTITIONS". It answers "started", and then "finished".
 */
public final class Peer {
    public static void main(String[] arguments) throws Exception {
        Schema envelope = new Schema.Parser().parse(new File(arguments[0]));
        for (Scanner orders = new Scanner(System.in); orders.hasNext(); ) {
            String style = orders.next(), input = orders.next(), output = orders.next();
            CountDownLatch ended = new CountDownLatch(orders.nextInt());
            Jobs jobs = new Jobs(envelope, HexFormat.of().parseHex(arguments[1]), ended::countDown);
            Properties settings = new Properties();
            settings.putAll(Map.of(
                "application.id", output + "-" + UUID.randomUUID(),
                "bootstrap.servers", arguments[2],
                "processing.guarantee", "exactly_once_v2",
                "state.dir", Files.createTempDirectory("peer").toString(),
                "default.key.serde", Serdes.ByteArraySerde.class,
                "default.value.serde", Serdes.ByteArraySerde.class));
            // As seldom as heapwatch commits, with room to cache every open window in between.
            settings.putAll(Map.of(
                "commit.interval.ms", 10_000,
                "producer.transaction.timeout.ms", 120_000,
                "statestore.cache.max.bytes", 2L << 30,
                "consumer.max.poll.records", 10_000,
                "consumer.max.partition.fetch.bytes", 8 << 20,
                "buffered.records.per.partition", 100_000,
                "producer.batch.size", 512 << 10,
                "producer.buffer.memory", 128 << 20));
            try (KafkaStreams streams = new KafkaStreams(style.equals("dsl") ? jobs.dsl(input, output) : jobs.processorApi(input, output), settings)) {
                streams.setStateListener((now, before) -> {
                    if (now == KafkaStreams.State.RUNNING) System.out.println("started");
                    if (now == KafkaStreams.State.ERROR) System.exit(1);
                });
                streams.setUncaughtExceptionHandler(error -> {
                    error.printStackTrace();
                    return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
                });
                streams.start();
                ended.await();
                // The DSL's cache holds the last windows until a commit, and its outbox until a punctuation.
                if (style.equals("dsl")) Thread.sleep(13_000);
                streams.close(Duration.ofMinutes(2));
            }
            System.out.println("finished");
        }
    }
}
