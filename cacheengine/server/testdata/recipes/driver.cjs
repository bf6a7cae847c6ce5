// RECIPE

async function main () {
  const client = await require('redis').createClient({ socket: { path: process.argv[2] } }).connect()
  let loads = 0
  const read = (key, terms) => cached(client, key, async () => `é${++loads}`, terms)
  const seen = [await read('held'), await read('old'), await read('key', { tags: ['tag'] }), await read('key')]
  await client.sendCommand(['TAG.DEL', 'tag'])
  console.log(...seen, await read('key'), await read('other'))
  await client.quit()
}
main()
