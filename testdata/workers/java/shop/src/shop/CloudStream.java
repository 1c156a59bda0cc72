package shop;

import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;

/** Gives a record of `--topic` up to that topic's `-dlt`, through Spring Cloud Stream's Kafka binder. */
@EnableAutoConfiguration
public class CloudStream {
  public static void main(String[] arguments) {
    SpringApplication application = new SpringApplication(CloudStream.class);
    application.setAdditionalProfiles("stream");
    application.run(arguments);
  }

  @Bean
  Consumer<String> charge() {
    return Shop::charge;
  }
}
