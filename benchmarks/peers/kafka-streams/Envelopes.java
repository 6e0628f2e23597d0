import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/** Reads envelopes straight from Avro's decoder into flat arrays, with no object for an event. */
final class Envelopes {
    /** A sample is STRIDE longs: position, time, id, series and value. */
    static final int STRIDE = 5;
    private static final int HEADER_BYTES = 10;

    record Batch(long process, byte[] description, long segment, long after, long through, long[] samples) {}

    private record Field(String name, boolean nullable, Schema.Type type, boolean label, boolean id,
                         boolean measure, boolean histogram, String presenceLabel) {}

    private record Kind(String name, Field[] fields, boolean counted) {}

    private final List<Kind> kinds = new ArrayList<>();
    private final Schema process;
    private final Catalog catalog;
    private final long[] values = new long[32];
    private final int[] textStarts = new int[32];
    private final boolean[] present = new boolean[32];
    private long[] samples = new long[1024];
    private int used;
    private BinaryDecoder in;
    private byte[] message;

    Envelopes(Schema envelope, Catalog catalog) {
        this.catalog = catalog;
        Schema batch = envelope.getField("batches").schema().getElementType();
        process = batch.getField("process").schema();
        for (Schema.Field array : batch.getFields().subList(4, batch.getFields().size())) {
            Schema event = array.schema().getElementType();
            Field[] fields = event.getFields().stream().skip(3).map(Envelopes::field).toArray(Field[]::new);
            kinds.add(new Kind(event.getName(), fields, event.getObjectProp("counted") != null));
        }
    }

    private static Field field(Schema.Field field) {
        boolean nullable = field.schema().isUnion();
        Schema.Type type = (nullable ? field.schema().getTypes().get(1) : field.schema()).getType();
        String fold = String.valueOf(field.getProp("fold"));
        return new Field(field.name(), nullable, type, fold.equals("label"), fold.equals("id"),
            fold.equals("summary") || fold.equals("histogram"), fold.equals("histogram"), field.getProp("presence_label"));
    }

    List<Batch> read(byte[] bytes) {
        message = bytes;
        in = DecoderFactory.get().binaryDecoder(bytes, HEADER_BYTES, bytes.length - HEADER_BYTES, in);
        List<Batch> batches = new ArrayList<>();
        try {
            for (long count = in.readArrayStart(); count > 0; count = in.arrayNext()) {
                for (long i = 0; i < count; i++) batches.add(batch());
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return batches;
    }

    private int offset() throws IOException {
        return message.length - in.inputStream().available();
    }

    private Batch batch() throws IOException {
        int start = offset();
        long id = in.readLong();
        for (int i = 1; i < process.getFields().size(); i++) GenericDatumReader.skip(process.getFields().get(i).schema(), in);
        byte[] description = Arrays.copyOfRange(message, start, offset());
        long segment = in.readLong(), after = in.readLong(), through = in.readLong();
        used = 0;
        for (int kind = 0; kind < kinds.size(); kind++) {
            for (long count = in.readArrayStart(); count > 0; count = in.arrayNext()) {
                for (long i = 0; i < count; i++) event(kind);
            }
        }
        return new Batch(id, description, segment, after, through, Arrays.copyOf(samples, used));
    }

    private void event(int kindIndex) throws IOException {
        Kind kind = kinds.get(kindIndex);
        Field[] fields = kind.fields();
        long position = in.readLong(), time = in.readIndex() == 1 ? in.readLong() : -1, id = -1, labels = kindIndex + 1;
        in.readEnum();
        for (int i = 0; i < fields.length; i++) {
            Field field = fields[i];
            present[i] = !field.nullable() || in.readIndex() == 1;
            if (field.label() || field.presenceLabel() != null) labels = mix(labels, present[i] ? 1 : 2);
            if (!present[i]) continue;
            values[i] = field.type() == Schema.Type.BOOLEAN ? (in.readBoolean() ? 1 : 0) : in.readLong();
            if (field.type() == Schema.Type.STRING) {
                textStarts[i] = offset();
                in.skipFixed((int) values[i]);
                for (int at = 0; at < values[i]; at++) labels = labels * 31 + message[textStarts[i] + at];
            }
            if (field.label()) labels = mix(labels, values[i]);
            if (field.id()) id = values[i];
        }
        for (int i = 0; i < fields.length; i++) {
            if (fields[i].measure() && present[i]) sample(position, time, id, series(kind, labels, i), values[i]);
        }
        if (kind.counted()) sample(position, time, id, series(kind, labels, -1), 1);
    }

    private static long mix(long hash, long value) {
        hash = (hash ^ value) * 0x9E3779B97F4A7C15L;
        return hash ^ hash >>> 29;
    }

    /** A hash of the series' name, whose lowest bit says whether it has a histogram. */
    private long series(Kind kind, long labels, int field) {
        long series = mix(labels, field) & ~3L | 2 | (field >= 0 && kind.fields()[field].histogram() ? 1 : 0);
        if (catalog.indexOf(series) < 0) {
            catalog.add(series, kind.name() + "." + (field < 0 ? "events" : kind.fields()[field].name()), labelsJson(kind));
        }
        return series;
    }

    private String labelsJson(Kind kind) {
        List<String> pairs = new ArrayList<>();
        for (int i = 0; i < kind.fields().length; i++) {
            Field field = kind.fields()[i];
            if (field.presenceLabel() != null) pairs.add('"' + field.presenceLabel() + "\":" + present[i]);
            if (!field.label() || !present[i]) continue;
            pairs.add('"' + field.name() + "\":" + switch (field.type()) {
                case STRING -> '"' + new String(message, textStarts[i], (int) values[i]) + '"';
                case BOOLEAN -> String.valueOf(values[i] == 1);
                default -> String.valueOf(values[i]);
            });
        }
        pairs.sort(null);
        return "{" + String.join(",", pairs) + "}";
    }

    private void sample(long position, long time, long id, long series, long value) {
        if (used + STRIDE > samples.length) samples = Arrays.copyOf(samples, 2 * samples.length);
        samples[used++] = position;
        samples[used++] = time;
        samples[used++] = id;
        samples[used++] = series;
        samples[used++] = value;
    }
}
