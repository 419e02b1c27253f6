// See README.md. The key of orders stays narrow, since TypeORM would drop the column to widen it.
'use strict';

const { DataSource, EntitySchema } = require('typeorm');

const [url, version, action] = process.argv.slice(2);
const entity = (name, id, more) => new EntitySchema({ name, columns: { id: { primary: true, ...id }, name: { type: 'text' }, ...more } });
const entities = [
  entity('users', { type: 'bigint', generated: 'identity', generatedIdentity: 'ALWAYS' }, version > 1 && { email: { type: 'text', nullable: true } }),
  entity('orders', { type: 'integer', generated: 'increment' }),
  ...(version > 1 ? [entity('refunds', { type: 'bigint', generated: 'increment' })] : []),
];

async function main() {
  const source = await new DataSource({ type: 'postgres', url, entities }).initialize();
  const { upQueries } = await source.driver.createSchemaBuilder().log();
  console.log('changes', upQueries.length > 0);
  await source.synchronize();
  for (const table of action === 'insert' ? entities : []) {
    await source.manager.save(table, { name: 'one' });
    await source.manager.save(table, [{ name: 'two' }, { name: 'three' }]);
  }
  await source.destroy();
}

main();
