import java.util.Map;
import javax.persistence.*;

/** Usage: Jpa commit|rollback URL COUNT. Persists books through EclipseLink, and prints their IDs. */
public class Jpa {
  @Entity(name = "Book")
  @Table(name = "books")
  public static class Book {
    @Id
    @GeneratedValue(strategy = GenerationType.SEQUENCE, generator = "book")
    @SequenceGenerator(name = "book", sequenceName = "book_seq", allocationSize = 50)
    Long id;
  }

  public static void main(String[] args) {
    EntityManagerFactory factory = Persistence.createEntityManagerFactory("library", Map.of("javax.persistence.jdbc.url", args[1]));
    EntityManager manager = factory.createEntityManager();
    manager.getTransaction().begin();
    for (int n = Integer.parseInt(args[2]); n > 0; n--) {
      Book book = new Book();
      manager.persist(book);
      System.out.println(book.id);
    }
    if (args[0].equals("commit")) manager.getTransaction().commit();
    else manager.getTransaction().rollback();
    factory.close();
  }
}
