import com.tagtraum.perf.gcviewer.imp.DataReaderException;
import com.tagtraum.perf.gcviewer.imp.DataReaderFacade;
import com.tagtraum.perf.gcviewer.math.DoubleData;
import com.tagtraum.perf.gcviewer.model.GcResourceFile;
import java.util.logging.Level;

/** Prints the count, total and longest of a GC log's pauses, in nanoseconds. */
public class Peer {
    public static void main(String[] arguments) throws DataReaderException {
        GcResourceFile log = new GcResourceFile(arguments[0]);
        // It would print a warning for each line that it does not know.
        log.getLogger().setLevel(Level.OFF);
        DoubleData seconds = new DataReaderFacade().loadModel(log).getPause();
        System.out.println(
                seconds.getN() + " " + Math.round(seconds.getSum() * 1e9) + " " + Math.round(seconds.getMax() * 1e9));
    }
}
