import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.stream.Stream;

/**
 * An unpaced service with brief, cached and humongous objects, so that G1 runs young, mixed and marking
 * collections. It stops when the files under PATH are large enough. Usage: Requests SEED PATH BYTES
 */
public class Requests {
    public static void main(String[] arguments) throws IOException {
        Random random = new Random(Long.parseLong(arguments[0]));
        byte[][] brief = new byte[16][], sessions = new byte[400][], cache = new byte[12_000][];
        while (sizeOf(Path.of(arguments[1])) < Long.parseLong(arguments[2])) {
            for (int request = 0; request < 40_000; request++) {
                brief[request % brief.length] = new byte[200 + random.nextInt(3000)];
                if (request % 30 == 0) {
                    sessions[random.nextInt(sessions.length)] = new byte[300];
                }
                if (request % 60 == 0) {
                    cache[random.nextInt(cache.length)] = new byte[1000];
                }
            }
            brief[0] = new byte[random.nextInt(700_000)];
        }
    }

    private static long sizeOf(Path path) throws IOException {
        try (Stream<Path> files = Files.walk(path)) {
            return files.mapToLong(file -> file.toFile().length()).sum();
        }
    }
}
