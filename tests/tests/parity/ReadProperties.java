import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Properties;

/** Reads a properties file as Spark does, and prints each entry as hex. */
class ReadProperties {
    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.load(Files.newBufferedReader(Path.of(arguments[0]), UTF_8));
        properties.forEach((key, value) -> System.out.println(hex(key) + "=" + hex(value)));
    }

    static String hex(Object text) {
        return HexFormat.of().formatHex(text.toString().getBytes(UTF_8));
    }
}
