// Scores a caching proxy on http-cache-tests, beside the results that ship with the suite.
// It fails if the score is short, or if the documented failures are not exactly the real ones.
//
//   node run.mjs SUITE_DIR PROXY_BINARY DOCUMENT
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import { createRequire } from 'node:module'
import path from 'node:path'
import readline from 'node:readline'

const least = { required: 145, optimal: 70 }
const [suiteDir, binary, document] = process.argv.slice(2).map(name => path.resolve(name))
const load = name => import(path.join(suiteDir, name))

// The suite's origin would listen on every interface, and it serves files.
async function startOrigin () {
  const listen = http.Server.prototype.listen
  const listening = new Promise(resolve => {
    http.Server.prototype.listen = function () {
      return listen.call(this, 0, '127.0.0.1', () => resolve(this.address().port))
    }
  })
  Object.assign(process.env, { npm_config_protocol: 'http', npm_config_port: '1', npm_config_pidfile: `${binary}.pid` })
  await load('server/server.mjs')
  return `http://127.0.0.1:${await listening}`
}

async function startProxy (origin) {
  const proxy = spawn(binary, ['-listen', '127.0.0.1:0', '-origin', origin], { stdio: ['ignore', 'inherit', 'pipe'] })
  process.on('exit', () => proxy.kill())
  const [line] = await once(readline.createInterface(proxy.stderr), 'line')
  return line.match(/serving (\S+)/)[1]
}

const { default: groups } = await load('tests/index.mjs')
const tests = new Map(groups.flatMap(group => group.tests).filter(test => !test.browser_only).map(test => [test.id, test]))
const ofKind = kind => [...tests.values()].filter(test => (test.kind ?? 'required') === kind).map(test => test.id)
const failures = (results, kind) => ofKind(kind).filter(id => results[id] !== true)

function report (name, results) {
  const scores = Object.keys(least).map(kind => `${ofKind(kind).length - failures(results, kind).length}/${ofKind(kind).length} ${kind}`)
  console.log(name.padEnd(16), scores.join('  '))
}

const runner = await load('client/runner.mjs')
const fetch = createRequire(path.join(suiteDir, 'package.json'))('node-fetch')
await runner.runTests(groups, fetch, false, await startProxy(await startOrigin()))
const results = runner.getResults()

for (const peer of ['apache', 'fastly', 'nginx', 'nuster', 'squid', 'trafficserver', 'varnish']) {
  report(peer, JSON.parse(fs.readFileSync(path.join(suiteDir, 'results', `${peer}.json`))))
}
report('cachingproxy', results)

const text = fs.readFileSync(document, 'utf8')
const problems = Object.entries(least).flatMap(([kind, count]) => [
  ...ofKind(kind)
    .filter(id => (results[id] !== true) !== text.includes(`\`${id}\``))
    .map(id => results[id] === true ? `${id} passes, but is listed as failing` : `${id} (${kind}) fails: ${results[id]}`),
  ...(ofKind(kind).length - failures(results, kind).length < count ? [`fewer than ${count} ${kind} tests pass`] : [])
])
problems.forEach(problem => console.error(problem))
process.exit(problems.length > 0 ? 1 : 0)
