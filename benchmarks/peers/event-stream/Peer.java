import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LongSummaryStatistics;
import jdk.jfr.consumer.EventStream;

/**
 * Decodes the named event types, and prints the count, total and longest of the pauses, in nanoseconds.
 * Usage: Peer RECORDING TYPE...
 */
public class Peer {
    public static void main(String[] arguments) throws IOException {
        LongSummaryStatistics nanos = new LongSummaryStatistics();
        try (EventStream stream = EventStream.openFile(Path.of(arguments[0]))) {
            stream.setOrdered(false);
            stream.setReuse(true);
            // The stream decodes every field of an event before it calls a handler.
            for (String type : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                stream.onEvent("jdk." + type, event -> {});
            }
            stream.onEvent("jdk.GCPhasePause", pause -> nanos.accept(pause.getDuration().toNanos()));
            stream.start();
        }
        System.out.println(nanos.getCount() + " " + nanos.getSum() + " " + nanos.getMax());
    }
}
