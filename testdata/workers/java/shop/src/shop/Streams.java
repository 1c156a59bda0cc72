package shop;

import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.LogAndContinueProcessingExceptionHandler;
import org.apache.kafka.streams.kstream.Consumed;

/** Takes the brokers and a topic, and gives its records up to that topic's `-dlt`. */
public final class Streams {
  private Streams() { }

  public static void main(String[] arguments) {
    String topic = arguments[1];
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(topic, Consumed.with(Serdes.String(), Serdes.String())).foreach((key, order) -> Shop.charge(order));
    Map<String, Object> settings = Map.of(
        StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, arguments[0],
        StreamsConfig.APPLICATION_ID_CONFIG, topic,
        StreamsConfig.STATE_DIR_CONFIG, "state",
        StreamsConfig.PROCESSING_EXCEPTION_HANDLER_CLASS_CONFIG, LogAndContinueProcessingExceptionHandler.class,
        StreamsConfig.ERRORS_DEAD_LETTER_QUEUE_TOPIC_NAME_CONFIG, topic + "-dlt");
    new KafkaStreams(builder.build(), new StreamsConfig(settings)).start();
  }
}
