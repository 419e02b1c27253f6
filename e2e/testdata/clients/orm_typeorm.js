// Usage: orm_typeorm.js URL ROUND. Synchronizes, inserts, and prints each row's table, name and ID.
'use strict';

const { DataSource, EntitySchema } = require('typeorm');

const Event = new EntitySchema({
  name: 'events',
  columns: {
    id: { type: 'bigint', primary: true, default: () => 'snowflake_id()' },
    name: { type: 'text' },
  },
});

async function main(url, round) {
  const source = await new DataSource({ type: 'postgres', url, entities: [Event], synchronize: true }).initialize();
  const events = source.getRepository(Event);
  const rows = [await events.save({ name: `${round}1` })];
  rows.push(...(await events.save([2, 3, 4, 5].map((n) => ({ name: `${round}${n}` })))));
  for (const row of rows) console.log('events', row.name, row.id);
  await source.destroy();
}

main(...process.argv.slice(2));
