import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;

/** Runs one Kafka Streams application for each job. streaming.py has the protocol. */
public final class Main {
  static final ObjectMapper JSON = new ObjectMapper();

  record Job(
      String bootstrap, String topic, String id, String state, String layout, long lead, long until) {}

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      Job job = JSON.readValue(line, Job.class);
      var began = new CompletableFuture<Long>();
      var builder = new StreamsBuilder();
      KStream<String, Event> events =
          builder.stream(job.topic(), Consumed.with(Serdes.String(), Serdes.ByteArray()))
              .processValues(() -> new Intake(job, began));
      switch (job.layout()) {
        case "count" -> Views.count(events);
        case "keyed" -> Views.keyed(events);
        case "whole" -> Views.whole(events);
        case "entries" -> Views.entries(builder, events);
        default -> throw new IllegalArgumentException(job.layout());
      }
      try (var streams = new KafkaStreams(builder.build(), settings(job))) {
        streams.setUncaughtExceptionHandler(
            error -> {
              began.completeExceptionally(error);
              return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
            });
        streams.start();
        System.out.println(began.get());
        input.readLine();
      }
      System.out.println(job.id() + "-" + Views.STORE + "-changelog");
    }
  }

  private static Properties settings(Job job) {
    var settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, job.id());
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, job.bootstrap());
    settings.put(StreamsConfig.STATE_DIR_CONFIG, job.state());
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    // As often as a rebuilding Playfold view. The default, 100 ms, would empty the cache more.
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 1000);
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 64 << 20);
    settings.put(StreamsConfig.ENABLE_METRICS_PUSH_CONFIG, false);
    settings.put(StreamsConfig.producerPrefix("compression.type"), "lz4");
    return settings;
  }
}
