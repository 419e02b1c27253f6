-- The tables, functions and constructs that pgAdmin, DBeaver and DataGrip use to connect and to list
-- sequences, in queries whose answers do not depend on OIDs or on the host.

-- pgAdmin
SELECT set_config(name, 'hex', false), setting FROM pg_show_all_settings() WHERE name = 'bytea_output';
SELECT * FROM pg_show_all_settings() LIMIT 0;
SELECT ssl, version, cipher, bits, client_dn, client_serial, issuer_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid();
SELECT gss_authenticated, principal, encrypted FROM pg_stat_gssapi WHERE pid = pg_backend_pid();
SELECT CASE WHEN usesuper AND pg_is_in_recovery() THEN pg_is_wal_replay_paused() ELSE false END FROM pg_user WHERE usename = current_user;
SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()), (SELECT count(*) FROM pg_extension WHERE extname = 'bdr');
SELECT 'pg_monitor' = ANY (ARRAY(
	WITH RECURSIVE held AS (SELECT r.oid, r.rolname UNION ALL
		SELECT g.oid, g.rolname FROM held JOIN pg_auth_members ON member = held.oid JOIN pg_roles g ON g.oid = roleid)
	SELECT rolname FROM held)) FROM pg_roles r WHERE rolname = current_user;
SELECT datname, spcname, has_database_privilege(d.oid, 'CREATE') FROM pg_database d JOIN pg_tablespace t ON t.oid = dattablespace
	WHERE d.oid > 16383 AND datname = current_database();
SELECT relname, description, array_to_string(relacl::text[], ','), (SELECT array_agg(provider || label) FROM pg_seclabels l WHERE l.objoid = c.oid)
	FROM pg_class c LEFT JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass WHERE relkind = 'S' ORDER BY 1, 2;
SELECT last_value, is_called, seqmin, seqmax FROM pg_sequence, shop.carts WHERE seqrelid = 'shop.carts'::regclass;
SELECT * FROM aclexplode((SELECT relacl FROM pg_class WHERE oid = 'orders'::regclass));
SELECT grantor::regrole, grantee::regrole, privilege_type, is_grantable FROM aclexplode('{postgres=Ur*/postgres,=w/postgres}');

-- DBeaver
SELECT t.oid, t.*, format_type(nullif(typbasetype, 0), typtypmod) FROM pg_type t WHERE typname = 'int8';
SELECT relname, pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid) FROM pg_class WHERE relnamespace = 2200 ORDER BY 1;
SELECT i.*, pg_stat_get_numscans(indexrelid) FROM pg_index i WHERE indrelid = 'orders'::regclass;

-- DataGrip
SELECT round(extract(epoch FROM pg_postmaster_start_time() AT TIME ZONE 'UTC')) > 0;
SELECT transactionid::varchar::bigint FROM pg_locks WHERE pid = 0 ORDER BY age(transactionid) DESC;
SELECT (txid_current() % 4294967296)::varchar::bigint > 0;
SELECT name, abbrev, utc_offset, is_dst FROM pg_timezone_names WHERE name IN ('Asia/Tokyo', 'Asia/Kathmandu', 'UTC') ORDER BY 1;
SELECT * FROM pg_timezone_abbrevs WHERE abbrev = 'UTC';
SELECT n.xmin, n.tableoid, * FROM pg_namespace n LIMIT 0;
SELECT relname, c.tableoid::regclass, age(c.xmin) >= 0, c.xmin::varchar::bigint > 0, d.xmin IS NULL
	FROM pg_class c LEFT JOIN pg_description d ON objoid = c.oid WHERE relnamespace = 2200 ORDER BY 1;
SELECT xmin, count(*) FROM pg_class GROUP BY oid LIMIT 0;
SELECT xmin FROM pg_class, pg_namespace /* fails */;
SELECT relname, p.* FROM pg_class c, pg_sequence_parameters(c.oid) p WHERE relname = 'carts';
SELECT pg_sequence_parameters('"Mixed Case"'::regclass)::varchar;
SELECT * FROM pg_available_extension_versions() LIMIT 0;
SELECT castfunc, oprcom::regoper::varchar, aggsortop::regoper, amopfamily, amprocfamily, umuser
	FROM pg_user_mapping, pg_cast, pg_operator, pg_aggregate, pg_amop, pg_amproc LIMIT 0;
SELECT ordered FROM pg_class, pg_indexam_has_property(relam, 'can_order') ordered WHERE relname = 'carts';

-- postgres_exporter
SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), pg_lsn('0/0'))::float FROM pg_stat_replication WHERE pid = 0;
SELECT '1a/00ff'::pg_lsn;
SELECT '1a'::pg_lsn /* fails */;

-- The reg* types. ActiveRecord connects with the first query.
SELECT typname FROM pg_type WHERE typinput = 'array_in(cstring,oid,integer)'::regprocedure AND typelem = 20;
SELECT 'pg_catalog.setval ( regclass , int8,BOOL ) '::regprocedure, 'now()'::regprocedure, '"round"(numeric(4,2), int)'::regprocedure;
SELECT 'lastval'::regproc::regprocedure, 'lastval()'::regprocedure::regproc, ARRAY['lastval()']::regprocedure[];
SELECT '+(int4,int8)'::regoperator, '-(none, int2)'::regoperator::oid, 551::regoper, '||/'::regoper, 'pg_catalog.|/'::regoper::regoperator;
SELECT '"C"'::regcollation, 'pg_catalog.default'::regcollation::oid, 'English'::regconfig, 'simple'::regconfig::oid, 'french_stem'::regdictionary;
SELECT 0::regprocedure, 0::regoper, 0::regoperator, 0::regconfig, 0::regdictionary, 0::regcollation, '-'::regconfig::oid, '0'::regoper::oid;
SELECT 7::regprocedure, 7::regoper, 7::regoperator, 7::regconfig, 7::regdictionary, 7::regcollation;
SELECT to_regprocedure('nextval(int4)'), to_regprocedure('lastval()'), to_regoper('+'), to_regoperator('+(text,text)'), to_regcollation('absent');
SELECT 'nextval'::regprocedure /* fails */;
SELECT 'nextval(regclass'::regprocedure /* fails */;
SELECT 'nextval(regclass,)'::regprocedure /* fails */;
SELECT 'nextval(int4)'::regprocedure /* fails */;
SELECT 'nextval(absent)'::regprocedure /* fails */;
SELECT '+'::regoper /* fails */;
SELECT '+++'::regoper /* fails */;
SELECT '+(int4)'::regoperator /* fails */;
SELECT '+(int4,int4,int4)'::regoperator /* fails */;
SELECT '+(text,text)'::regoperator /* fails */;
SELECT 'absent'::regcollation /* fails */;
SELECT 'public.english'::regconfig /* fails */;
SELECT 'absent'::regdictionary /* fails */;
