import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Consumer;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.EncoderFactory;

/** Gathers closed windows into large messages of the same schema that heapwatch publishes. */
final class Outbox {
    private final ByteArrayOutputStream processBytes = new ByteArrayOutputStream(), rowBytes = new ByteArrayOutputStream();
    private final BinaryEncoder rowEncoder = EncoderFactory.get().binaryEncoder(rowBytes, null);
    private final Catalog catalog;
    private final byte[] header;
    private final Consumer<byte[]> send;
    private long processes, rows, number;

    Outbox(Catalog catalog, byte[] header, Consumer<byte[]> send) {
        this.catalog = catalog;
        this.header = header;
        this.send = send;
    }

    void add(long process, long start, Window window) {
        try {
            processBytes.write(window.description);
            window.writeRows(rowEncoder, process, start, catalog);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        processes++;
        rows += window.rows;
        if (rowBytes.size() > 400_000) flush();
    }

    void flush() {
        if (rows == 0) return;
        ByteArrayOutputStream message = new ByteArrayOutputStream(rowBytes.size() + 65_536);
        BinaryEncoder out = EncoderFactory.get().directBinaryEncoder(message, null);
        number++;
        try {
            rowEncoder.flush();
            message.write(header);
            for (long field : new long[] {1, number, number, number, 0, 0, Window.WIDTH_NS, processes}) out.writeLong(field);
            processBytes.writeTo(message);
            out.writeLong(0);
            out.writeLong(catalog.names.size());
            for (String[] name : catalog.names) {
                out.writeString(name[0]);
                out.writeString(name[1]);
            }
            out.writeLong(0);
            out.writeLong(rows);
            rowBytes.writeTo(message);
            out.writeLong(0);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        processBytes.reset();
        rowBytes.reset();
        processes = rows = 0;
        send.accept(message.toByteArray());
    }
}
