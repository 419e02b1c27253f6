# Usage: drivers.rb URL. Prints what ActiveRecord draws, a step on each line.
require "active_record"

ENV["SEQWIRE_URL"] = ARGV.fetch(0)

class Ids < ActiveRecord::Base
  self.abstract_class = true
  establish_connection ENV.fetch("SEQWIRE_URL")

  def self.next(sequence) = connection.uncached { connection.select_value(sanitize_sql(["SELECT nextval(?)", sequence])) }
end

def show(step, *values) = puts([step, *values].join(" "))

db = Ids.connection
show "healthy", db.active?
show "one", Ids.next("orders")
show "bound", db.select_value("SELECT nextval($1)", "draw", [[nil, "orders"]])
show "batch", db.select_values("SELECT nextval('orders') FROM generate_series(1, 3)")
show "list", db.select_values("SELECT relname FROM pg_class WHERE relkind = 'S' ORDER BY 1")
show "savepoint", Ids.transaction { Ids.transaction(requires_new: true) { Ids.next("orders") } }
db.reset!
show "reset", Ids.next("orders")
show "cached", Ids.cache { Array.new(2) { Ids.next("orders") } }
show "tables", db.tables.size
