<?php
// RECIPE

$client = new Redis();
$client->connect($argv[1]);
$loads = 0;
$load = function () use (&$loads) { return 'é' . ++$loads; };
$read = fn ($key, $tags = []) => cached($client, $key, $load, tags: $tags);
$seen = [$read('held'), $read('old'), $read('key', ['tag']), $read('key')];
$client->rawCommand('TAG.DEL', 'tag');
echo implode(' ', [...$seen, $read('key'), $read('other')]), "\n";
