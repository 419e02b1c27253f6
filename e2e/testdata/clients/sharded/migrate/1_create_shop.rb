class CreateShop < ActiveRecord::Migration[6.1]
  def change
    create_table(:users) { |t| t.text :name }
    create_table(:orders, id: :integer) { |t| t.text :name }
  end
end
