<persistence xmlns="http://xmlns.jcp.org/xml/ns/persistence" version="2.1">
  <persistence-unit name="library">
    <provider>org.eclipse.persistence.jpa.PersistenceProvider</provider>
    <class>Jpa$Book</class>
    <properties>
      <property name="eclipselink.logging.level" value="OFF"/>
      <property name="eclipselink.weaving" value="false"/>
    </properties>
  </persistence-unit>
</persistence>
