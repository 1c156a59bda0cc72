package shop;

import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.springframework.amqp.rabbit.config.RetryInterceptorBuilder;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.amqp.rabbit.retry.RepublishMessageRecoverer;

/** Takes a broker's URL, and republishes what fails in the queue `billing` to the queue `billing.dead`. */
public final class SpringAmqp {
  private SpringAmqp() { }

  public static void main(String[] arguments) {
    CachingConnectionFactory connections = new CachingConnectionFactory(URI.create(arguments[0]));
    RepublishMessageRecoverer recoverer = new RepublishMessageRecoverer(new RabbitTemplate(connections), "", "billing.dead");
    recoverer.includeStackTrace(true);
    SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(connections);
    container.setQueueNames("billing");
    container.setAdviceChain(RetryInterceptorBuilder.stateless().maxRetries(0).recoverer(recoverer).build());
    container.setMessageListener(message -> Shop.charge(new String(message.getBody(), StandardCharsets.UTF_8)));
    container.start();
  }
}
