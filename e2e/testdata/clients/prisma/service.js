// Places three orders, and prints each one's ID and number.
const { PrismaPg } = require('@prisma/adapter-pg');
const { PrismaClient } = require('./client');

async function main() {
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) });
  const orders = [await prisma.order.create({ data: { item: 'tea' } })];
  orders.push(...(await prisma.order.createManyAndReturn({ data: [{ item: 'cup' }, { item: 'pot' }] })));
  for (const order of orders) console.log(`${order.id} ${order.number}`);
  await prisma.$disconnect();
}

main();
