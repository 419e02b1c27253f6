// This runs Prisma's schema engine as WebAssembly, since npm does not carry the native one.
const { PrismaPg } = require('@prisma/adapter-pg');
const { parseIntoClientConfig } = require('pg-connection-string');

const asText = { 18: 25, 19: 25, 1002: 1009, 1003: 1009 }; // "char", name and their arrays

// Adapter does three things as the native engine does: it reads the catalog's
// types, sends a migration whole, and leaves the shadow database before it drops it.
class Adapter extends PrismaPg {
  async connect() {
    const db = await super.connect();
    const performIO = db.performIO.bind(db);
    db.performIO = async (query) => {
      const result = await performIO(query);
      for (const field of result.fields ?? []) field.dataTypeID = asText[field.dataTypeID] ?? field.dataTypeID;
      return result;
    };
    db.executeScript = async (script) => void (await db.client.query(script).catch(db.onError));
    return db;
  }

  async connectToShadowDb() {
    const main = await this.connect();
    const database = `shadow_${crypto.randomUUID().slice(0, 8)}`;
    await main.executeScript(`CREATE DATABASE ${database}`);
    const shadow = await new Adapter({ ...this.config, database }).connect();
    const leave = shadow.dispose.bind(shadow);
    shadow.dispose = () => leave().then(() => main.executeScript(`DROP DATABASE ${database}`)).then(() => main.dispose());
    return shadow;
  }
}

module.exports = {
  experimental: { adapter: true },
  engine: 'js',
  adapter: async () => new Adapter(parseIntoClientConfig(process.env.DATABASE_URL)),
};
