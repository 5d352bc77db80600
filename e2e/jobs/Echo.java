import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Sums on an executor, and prints its arguments and one setting as hex. */
public class Echo {
    public static void main(String[] arguments) {
        try (var spark = new JavaSparkContext(new SparkConf())) {
            System.out.println("RESULT " + spark.parallelize(List.of(1, 2, 3), 1).reduce((a, b) -> a + b));
            print(spark.getConf().get("spark.example.text"));
        }
        for (var argument : arguments) {
            print(argument);
        }
    }

    static void print(String text) {
        System.out.println("RESULT " + HexFormat.of().formatHex(text.getBytes(UTF_8)));
    }
}
