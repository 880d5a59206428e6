// Get.java (HttpClient | HttpURLConnection) URL
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class Get {
    public static void main(String[] arguments) throws Exception {
        URI uri = URI.create(arguments[1]);
        if (arguments[0].equals("HttpURLConnection")) {
            System.out.println(new String(uri.toURL().openStream().readAllBytes()));
            return;
        }
        var request = HttpRequest.newBuilder(uri).build();
        var response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.println(response.body() + " " + response.version());
    }
}
