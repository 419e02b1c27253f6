# See README.md. This one also has the actions dump and load, of DIR/schema.rb.
require "active_record"

url, version, action, directory = ARGV
ActiveRecord::Base.establish_connection(url)
ActiveRecord::Migration.verbose = false
ActiveRecord::Migrator.migrations_paths = [File.join(__dir__, "migrate")]

class User < ActiveRecord::Base; end
class Order < ActiveRecord::Base; end
class Refund < ActiveRecord::Base; end

db, schema = ActiveRecord::Base.connection, File.join(directory, "schema.rb")
case action
when "dump"
  File.open(schema, "w") { |file| ActiveRecord::SchemaDumper.dump(db, file) }
  print File.read(schema)
when "load"
  load schema
else
  puts "changes #{db.migration_context.current_version < version.to_i}"
  db.migration_context.migrate(version.to_i)
end

if action == "insert"
  [User, Order, Refund].select(&:table_exists?).each do |model|
    model.create!(name: "one")
    model.insert_all!([{ name: "two" }, { name: "three" }])
  end
end
