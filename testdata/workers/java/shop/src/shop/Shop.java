package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** The work of every program here. It fails until the working folder has a file `gateway-is-back`. */
final class Shop {
  private Shop() { }

  static void charge(String order) {
    append("tried", order);
    if (!Files.exists(Path.of("gateway-is-back"))) {
      throw new IllegalStateException("no answer for order " + order);
    }
    append("charged", order);
  }

  private static void append(String file, String line) {
    try {
      Files.writeString(Path.of(file), line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
