# Usage: orm_rails.rb URL ROUND. Migrates, inserts, and prints each row's table, name and ID.
require "active_record"

url, round = ARGV
ActiveRecord::Base.establish_connection(url)
ActiveRecord::Migration.verbose = false

class CreateEvents < ActiveRecord::Migration[6.1]
  def change
    create_table :events, id: :bigint, default: -> { "snowflake_id()" } do |t|
      t.text :name
    end
  end
end

class Event < ActiveRecord::Base; end

CreateEvents.migrate(:up) unless Event.table_exists?
Event.reset_column_information

ids = [Event.create!(name: "#{round}1").id]
ids += Event.insert_all!((2..4).map { |n| { name: "#{round}#{n}" } }).rows.flatten
ids << Event.find_or_create_by!(name: "#{round}5").id
ids.each.with_index(1) { |id, n| puts "events #{round}#{n} #{id}" }
