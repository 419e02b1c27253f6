# See README.md. This one also has the actions dump and load, of DIR/schema.rb.
require "active_record"

url, version, action, directory = ARGV
ActiveRecord::Base.establish_connection(url)
ActiveRecord::Migration.verbose = false

class CreateShop < ActiveRecord::Migration[6.1]
  def change
    create_table(:users) { |t| t.text :name }
    create_table(:orders, id: :integer) { |t| t.text :name }
  end
end

class AddRefunds < ActiveRecord::Migration[6.1]
  def change
    add_column :users, :email, :text
    change_column :orders, :id, :bigint
    create_table(:refunds) { |t| t.text :name }
  end
end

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
  migrations = [CreateShop.new("CreateShop", 1), AddRefunds.new("AddRefunds", 2)].first(version.to_i)
  migrator = ActiveRecord::Migrator.new(:up, migrations, db.schema_migration)
  puts "changes #{migrator.pending_migrations.any?}"
  migrator.migrate
end

if action == "insert"
  [User, Order, Refund].select(&:table_exists?).each do |model|
    model.create!(name: "one")
    model.insert_all!([{ name: "two" }, { name: "three" }])
  end
end
