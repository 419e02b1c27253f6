// Places three orders, and prints each one's ID and number.
const { drizzle } = require('drizzle-orm/node-postgres');
const { orders } = require('./schema');

async function main() {
  const db = drizzle(process.env.DATABASE_URL);
  const placed = await db.insert(orders).values([{ item: 'tea' }, { item: 'cup' }, { item: 'pot' }]).returning();
  for (const order of placed) console.log(`${order.id} ${order.number}`);
  await db.$client.end();
}

main();
