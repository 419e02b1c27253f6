<?php
// Usage: drivers.php URL. Prints what PDO draws, a step on each line.

$url = parse_url($argv[1]);
$db = new PDO("pgsql:host={$url['host']};port={$url['port']};dbname=" . substr($url['path'], 1), $url['user']);

function show(string $step, string $sql, array $parameters = [], array $options = []): void
{
    global $db;
    $statement = $db->prepare($sql, $options);
    $statement->execute($parameters);
    echo $step, ' ', implode(' ', $statement->fetchAll(PDO::FETCH_COLUMN)), "\n";
}

show('healthy', 'SELECT true::text');
show('one', "SELECT nextval('orders')");
show('bound', 'SELECT nextval(:name)', ['name' => 'orders']);
show('batch', 'SELECT nextval(?) FROM generate_series(1, ?)', ['orders', 3]);
show('list', "SELECT relname FROM pg_class WHERE relkind = 'S' ORDER BY 1");
$db->beginTransaction();
show('emulated', 'SELECT nextval(?)', ['orders'], [PDO::ATTR_EMULATE_PREPARES => true]);
$db->commit();
echo 'last ', $db->lastInsertId(), ' ', $db->lastInsertId('orders'), "\n";
