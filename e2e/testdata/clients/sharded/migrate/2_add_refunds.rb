class AddRefunds < ActiveRecord::Migration[6.1]
  def change
    add_column :users, :email, :text
    change_column :orders, :id, :bigint
    create_table(:refunds) { |t| t.text :name }
  end
end
