package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;

/** Tries a record of `--topic` three times, through a retry topic, and then gives it up to that topic's `-dlt`. */
@EnableAutoConfiguration
public class SpringRetryTopics {
  public static void main(String[] arguments) {
    SpringApplication.run(SpringRetryTopics.class, arguments);
  }

  @RetryableTopic(attempts = "3", backOff = @BackOff(delay = 10), numPartitions = "3", autoStartDltHandler = "false")
  @KafkaListener(topics = "${topic}", groupId = "${topic}")
  void charge(String order) {
    Shop.charge(order);
  }
}
