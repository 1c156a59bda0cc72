package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

/** Tries a record of `--topic` twice, and then gives it up to that topic's `-dlt`. */
@EnableAutoConfiguration
public class SpringKafka {
  public static void main(String[] arguments) {
    SpringApplication.run(SpringKafka.class, arguments);
  }

  @Bean
  DefaultErrorHandler errorHandler(KafkaTemplate<?, ?> template) {
    return new DefaultErrorHandler(new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 1));
  }

  @KafkaListener(topics = "${topic}", groupId = "${topic}")
  void charge(String order) {
    Shop.charge(order);
  }
}
