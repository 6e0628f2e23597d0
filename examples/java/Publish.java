import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteBufferSerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Publishes one pause from a program of your own. Usage: Publish Envelope.avsc HOST:PORT TOPIC */
void main(String[] arguments) throws Exception {
    Schema envelopeSchema = new Schema.Parser().parse(new File(arguments[0]));
    Schema batchSchema = envelopeSchema.getField("batches").schema().getElementType();
    Schema pauseSchema = batchSchema.getField("GcPause").schema().getElementType();
    String host = "till-7";
    long runId = new SecureRandom().nextLong() >>> 1;

    GenericRecord process = new GenericRecordBuilder(batchSchema.getField("process").schema())
        .set("id", runId).set("runtime", "jvm").set("service", "billing").set("version", "2.0.1")
        .set("host", host).set("labels", Map.of()).build();
    // Number the events of a run from 1. Sending a batch twice then counts it once.
    GenericRecord pause = new GenericRecordBuilder(pauseSchema)
        .set("position", 1L).set("time", System.currentTimeMillis() * 1_000_000L)
        .set("clock", new GenericData.EnumSymbol(pauseSchema.getField("clock").schema(), "wall"))
        .set("duration_ns", 34_000_000L).set("resolution_ns", 1L).set("kind", "young").build();
    GenericRecord batch = new GenericRecordBuilder(batchSchema)
        .set("process", process).set("segment", runId).set("after", 0L).set("through", 1L)
        .set("GcPause", List.of(pause)).build();
    GenericRecord envelope = new GenericRecordBuilder(envelopeSchema).set("batches", List.of(batch)).build();

    ByteBuffer message = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), envelopeSchema).encode(envelope);
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[1], "acks", "all");
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new ByteBufferSerializer())) {
        // The key keeps a run on one partition, which is where its duplicates are noticed.
        producer.send(new ProducerRecord<>(arguments[2], host, message)).get();
    }
}
