import com.microsoft.gctoolkit.GCToolKit;
import com.microsoft.gctoolkit.aggregator.Aggregates;
import com.microsoft.gctoolkit.aggregator.Aggregation;
import com.microsoft.gctoolkit.aggregator.Aggregator;
import com.microsoft.gctoolkit.aggregator.Collates;
import com.microsoft.gctoolkit.aggregator.EventSource;
import com.microsoft.gctoolkit.event.g1gc.G1GCPauseEvent;
import com.microsoft.gctoolkit.io.SingleGCLogFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LongSummaryStatistics;

/** Prints the count, total and longest of a G1 log's pauses, in nanoseconds. */
public class Peer {
    @Collates(PauseAggregator.class)
    public static class Pauses extends Aggregation {
        final LongSummaryStatistics nanos = new LongSummaryStatistics();

        @Override
        public boolean hasWarning() {
            return false;
        }

        @Override
        public boolean isEmpty() {
            return nanos.getCount() == 0;
        }
    }

    @Aggregates(EventSource.G1GC)
    public static class PauseAggregator extends Aggregator<Pauses> {
        public PauseAggregator(Pauses pauses) {
            super(pauses);
            register(G1GCPauseEvent.class, pause -> pauses.nanos.accept(Math.round(pause.getDuration() * 1e9)));
        }
    }

    public static void main(String[] arguments) throws IOException {
        GCToolKit toolkit = new GCToolKit();
        Pauses pauses = new Pauses();
        toolkit.loadAggregation(pauses);
        toolkit.analyze(new SingleGCLogFile(Path.of(arguments[0])));
        System.out.println(pauses.nanos.getCount() + " " + pauses.nanos.getSum() + " " + pauses.nanos.getMax());
        System.exit(0);
    }
}
