// Usage: drivers.js CLIENT URL. Prints what the client draws, a step on each line.
'use strict';

const LIST = "SELECT relname FROM pg_class WHERE relkind = 'S' ORDER BY 1";
const show = (step, rows) => console.log(step, ...rows.map((row) => Object.values(row)[0]));

async function runPg(url) {
  const { Pool } = require('pg');
  const pool = new Pool({ connectionString: url, max: 1 });
  const rows = async (...query) => (await pool.query(...query)).rows;
  show('healthy', await rows('SELECT true')); // this pool has no check of its own
  show('one', await rows("SELECT nextval('orders')"));
  show('bound', await rows('SELECT nextval($1)', ['orders']));
  show('batch', await rows('SELECT nextval($1) FROM generate_series(1, $2)', ['orders', 3]));
  show('list', await rows(LIST));
  const named = { name: 'draw', text: 'SELECT nextval($1::regclass) AS id', values: ['orders'] };
  show('named', [...(await rows(named)), ...(await rows(named))]);
  show('paged', await rows({ text: "SELECT nextval('orders') FROM generate_series(1, 3)", rows: 2 }));
  console.log('error', await rows('SELECT nextval($1)', ['absent']).catch((e) => e.code));
  await pool.end();
}

async function runSequelize(url) {
  const { Sequelize, QueryTypes, Transaction } = require('sequelize');
  const sequelize = new Sequelize(url, { logging: false });
  const rows = (sql, options) => sequelize.query(sql, { type: QueryTypes.SELECT, ...options });
  console.log('healthy', await sequelize.authenticate().then(() => true));
  show('one', await rows("SELECT nextval('orders')"));
  show('bound', await rows('SELECT nextval($1)', { bind: ['orders'] }));
  show('batch', await rows('SELECT nextval($1) FROM generate_series(1, $2)', { bind: ['orders', 3] }));
  show('list', await rows(LIST));
  await sequelize.transaction({ isolationLevel: Transaction.ISOLATION_LEVELS.SERIALIZABLE }, async (transaction) => {
    show('transaction', await rows('SELECT nextval(:name)', { replacements: { name: 'orders' }, transaction }));
  });
  await sequelize.close();
}

async function runKnex(url) {
  const knex = require('knex')({ client: 'pg', connection: url, searchPath: ['public'] });
  show('healthy', await knex.select(knex.raw('true')));
  show('one', await knex.select(knex.raw("nextval('orders')")));
  show('bound', await knex.select(knex.raw('nextval(?)', ['orders'])));
  show('batch', await knex.select(knex.raw('nextval(?)', ['orders'])).fromRaw('generate_series(1, ?)', [3]));
  show('list', await knex('pg_class').select('relname').where({ relkind: 'S' }).orderBy('relname'));
  const draw = (tx) => tx.select(knex.raw("nextval('orders')"));
  show('transaction', await knex.transaction((tx) => tx.transaction(draw)));
  await knex.destroy();
}

async function runTypeORM(url) {
  const { DataSource } = require('typeorm');
  const source = await new DataSource({ type: 'postgres', url }).initialize();
  console.log('healthy', source.isInitialized);
  show('one', await source.query("SELECT nextval('orders')"));
  show('bound', await source.query('SELECT nextval($1)', ['orders']));
  show('batch', await source.query('SELECT nextval($1) FROM generate_series(1, $2)', ['orders', 3]));
  show('list', await source.query(LIST));
  const draw = (tx) => tx.query("SELECT nextval('orders')");
  show('transaction', await source.transaction('SERIALIZABLE', (tx) => tx.transaction(draw)));
  await source.destroy();
}

const [client, url] = process.argv.slice(2);
({ pg: runPg, sequelize: runSequelize, knex: runKnex, typeorm: runTypeORM })[client](url);
