// previews_test.go starts the sandboxes. The cases share one browser, as one visitor, and run in order.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { after, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'node:tls'
import { Sandbox } from 'e2b'
import { chromium } from 'playwright-core'

// This is another site, which shows in a frame the URL that follows its question mark.
const product = createServer((request, response) => {
  response.setHeader('Content-Type', 'text/html')
  response.end(`<iframe src="${request.url.slice('/?'.length)}"></iframe>`)
}).listen(0, '127.0.0.1').unref()
await once(product, 'listening')

// The gateway's certificate has other names. Chromium is told to trust its key, since it caches nothing while it only
// ignores an error.
const gateway = connect({
  host: '127.0.0.1', port: Number(process.env.GATEWAY.split(':')[1]), servername: 'any.previews.test', rejectUnauthorized: false,
})
await once(gateway, 'secureConnect')
const gatewayKey = gateway.getPeerX509Certificate().publicKey.export({ type: 'spki', format: 'der' })
gateway.end()

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  // Previews lead to the lab's gateway. No name but theirs and the product's leads anywhere.
  args: [
    `--host-resolver-rules=MAP *.previews.test ${process.env.GATEWAY}, MAP product.test 127.0.0.1:${product.address().port}, MAP * ~NOTFOUND`,
    `--ignore-certificate-errors-spki-list=${createHash('sha256').update(gatewayKey).digest('base64')}`,
    '--no-proxy-server', '--disable-quic',
  ],
})
after(() => browser.close())

const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim()
const setPolicy = (spec) => execFileSync('kubectl', ['apply', '-f', '-'], {
  input: JSON.stringify({ apiVersion: 'paddock.dev/v1alpha1', kind: 'SandboxPolicy', metadata: { name: 'default' }, spec }),
})

async function newVisitor(options) {
  const context = await browser.newContext(options)
  context.setDefaultTimeout(120_000)
  return context
}

async function eventually(check) {
  for (let tries = 240; ; tries--) {
    try {
      return await check()
    } catch (error) {
      if (tries === 0) throw error
      await sleep(500)
    }
  }
}

const visitor = await newVisitor()
const link = run('paddock', 'preview', 'site', '5173')
const { origin, searchParams } = new URL(link)
const atPort = (port) => origin.replace('//5173-', `//${port}-`)
const neighbourLink = process.env.MANUAL_OUTPUT.match(/https:\S+/)[0]

// What the app has been asked, read from inside its sandbox.
const seen = () => run('paddock', 'exec', 'site', '--', 'curl', '-fsS', '--noproxy', '*', 'localhost:5173/seen')

async function open(t, url, text, context = visitor) {
  const page = await context.newPage()
  t.after(() => page.close())
  await page.goto(url, { waitUntil: 'commit' })
  await page.getByText(text).waitFor()
  return page
}

// openApp returns once Vite's WebSocket is up.
async function openApp(t, url, text, context = visitor) {
  const connected = context.waitForEvent('console', (message) => message.text().includes('[vite] connected'))
  const page = await open(t, url, text, context)
  await connected
  return page
}

async function expectHotUpdate(page, from, to) {
  await page.evaluate(() => { globalThis.survivor = true })
  run('paddock', 'exec', 'site', '--', 'sed', '-i', `s/'${from}'/'${to}'/`, 'main.js')
  await page.getByText(to).waitFor()
  assert.ok(await page.evaluate(() => globalThis.survivor), 'the page was reloaded')
}

const statusOf = async (page, url) => (await page.goto(url)).status()

test('a link shows a dev server with a live WebSocket, and the app never sees the token', async (t) => {
  const page = await openApp(t, link, 'first')
  await expectHotUpdate(page, 'first', 'second')
  const known = await page.evaluate(() => JSON.stringify([
    location.href, document.referrer, document.cookie, navigation.activation?.from?.url,
    navigation.entries().map((entry) => entry.url), performance.getEntries().map((entry) => entry.name),
  ]))
  assert.match(seen(), /sec-websocket-key/)
  assert.ok(!(known + seen()).includes(searchParams.get('token')), known)
  await assert.rejects(page.evaluate(() => navigator.serviceWorker.register('/main.js')), /403/)
})

test('a stranger gets nothing', async (t) => {
  await open(t, origin, 'this preview is private', await newVisitor())
})

test('the link runs no command and reaches no other port', async (t) => {
  const page = await open(t, origin, 'second')
  const command = { method: 'POST', body: JSON.stringify({ command: 'touch /tmp/ran' }) }
  for (const headers of [{}, { 'X-Sandbox-Port': '8888' }, { 'E2b-Sandbox-Port': '49983' }]) {
    assert.equal(await page.evaluate(async (init) => (await fetch('/execute', init)).status, { ...command, headers }), 404)
  }
  assert.match(seen(), /"url":"\/execute"/)
  for (const port of [8000, 8888, 49983, 49999, 61997, 61998]) {
    assert.ok([401, 403].includes(await statusOf(page, atPort(port))), `port ${port}`)
    assert.equal(await statusOf(page, link.replace(origin, atPort(port))), 401, `the link at port ${port}`)
  }
  // Even a link that was made for the port at which the SDKs find the guest leads only to the user's own server.
  const atGuest = await open(t, run('paddock', 'preview', 'site', '8888'), 'could not connect to port 8888')
  assert.equal(await atGuest.evaluate(() => location.pathname), '/')
  const sent = await fetch(`${process.env.E2B_API_URL}/execute`, {
    ...command,
    headers: {
      Authorization: `Bearer ${run('paddock', 'token', 'site', '--port', '8888')}`,
      'X-Sandbox-Namespace': run('kubectl', 'get', 'sandboxclaim/site', '-o', 'jsonpath={.metadata.namespace}'),
      'X-Sandbox-ID': run('kubectl', 'get', 'sandboxclaim/site', '-o', 'jsonpath={.status.sandbox.name}'),
    },
  })
  assert.equal(sent.headers.get('X-Paddock-Router-Error'), 'Unreachable')
  run('paddock', 'exec', 'site', '--', 'test', '!', '-e', '/tmp/ran')
})

test("another sandbox's page neither reads nor rides the visitor's cookies", async (t) => {
  const page = await open(t, origin, 'second')
  await page.evaluate(() => Promise.all([fetch('/login'), fetch('/cached').then((response) => response.text())]))
  assert.equal(await page.evaluate(() => document.cookie), 'session=private')
  assert.ok(await page.evaluate(async () => (await fetch('/cached', { cache: 'only-if-cached', mode: 'same-origin' })).ok))

  const neighbour = await open(t, neighbourLink, 'Directory listing')
  assert.equal(await neighbour.evaluate(() => document.cookie), '')
  const outcomes = await neighbour.evaluate(async (origin) => {
    document.cookie = '__Host-paddock-preview=tossed; Domain=previews.test; Path=/; Secure'
    const read = (path, init) => fetch(origin + path, init).then((response) => response.text(), () => 'refused')
    const loaded = (tag, path) => new Promise((resolve) => {
      document.body.append(Object.assign(document.createElement(tag), { src: origin + path, onload: resolve, onerror: resolve }))
    })
    await Promise.all([loaded('iframe', '/?ridden'), loaded('script', '/main.js?ridden')])
    await read('/?ridden', { method: 'POST', mode: 'no-cors', credentials: 'include' })
    const socket = new WebSocket(origin.replace('https', 'wss') + '/?ridden', 'vite-ping')
    return [
      await new Promise((resolve) => { socket.onopen = () => resolve('opened'); socket.onerror = () => resolve('refused') }),
      await read('/main.js?ridden', { credentials: 'include' }),
      await read('/cached', { cache: 'force-cache' }),
    ]
  }, origin)
  assert.deepEqual(outcomes, ['refused', 'refused', 'refused'])

  // It can send the visitor there, who is then asked first.
  await neighbour.evaluate((url) => { location.href = url }, `${origin}/?ridden`)
  await neighbour.getByText('came from another site').waitFor()
  assert.doesNotMatch(seen(), /ridden/)
  await neighbour.getByRole('link').click()
  await neighbour.getByText('second').waitFor()
})

test("a link works in another site's frame", async (t) => {
  const page = await (await newVisitor()).newPage()
  t.after(() => page.close())
  await page.goto(`http://product.test/?${link}`)
  await page.frameLocator('iframe').getByText('second').waitFor()
})

test('a visit wakes the sandbox, and the WebSocket works again', async (t) => {
  setPolicy({ idleTimeout: '5s' })
  run('kubectl', 'wait', 'sandboxclaim/site', '--for=jsonpath={.status.conditions[?(@.type=="Phase")].reason}=Asleep', '--timeout=5m')
  setPolicy({})
  await expectHotUpdate(await openApp(t, origin, 'second'), 'second', 'third')
})

test('a preview is public while its claim asks and its policy allows', async (t) => {
  const stranger = await newVisitor()
  const page = await stranger.newPage()
  run('kubectl', 'annotate', 'sandboxclaim/site', 'paddock.dev/public-previews=true')
  assert.equal(await statusOf(page, atPort(8000)), 403)
  setPolicy({ publicPreviews: true })
  await eventually(async () => assert.equal(await statusOf(page, atPort(8000)), 200))
  assert.equal(await statusOf(page, new URL(neighbourLink).origin), 403)
  assert.equal(await statusOf(page, atPort(61997)), 403)

  const app = await openApp(t, origin, 'third', stranger)
  const cut = app.waitForEvent('console', (message) => message.text().includes('connection lost'))
  setPolicy({})
  await cut
  assert.equal(await statusOf(page, origin), 403)
})

test("E2B's SDK gives a host that its token, a link or the policy opens", async (t) => {
  async function serve(options) {
    const sandbox = await Sandbox.create(options)
    t.after(() => sandbox.kill())
    await sandbox.commands.run('python3 -m http.server 3000', { background: true, timeoutMs: 0 })
    await sandbox.commands.run("curl -fsS --noproxy '*' --retry 60 --retry-all-errors --retry-delay 1 localhost:3000")
    return [sandbox, `https://${sandbox.getHost(3000)}`]
  }
  const page = await (await newVisitor()).newPage()
  await assert.rejects(Sandbox.create({ network: { allowPublicTraffic: true } }), /publicPreviews/)

  const [sandbox, url] = await serve({ lifecycle: { onTimeout: 'pause', autoResume: true } })
  assert.equal(await statusOf(page, url), 403)
  await open(t, url, 'Directory listing', await newVisitor({ extraHTTPHeaders: { 'e2b-traffic-access-token': sandbox.trafficAccessToken } }))
  const made = await fetch(`${process.env.E2B_API_URL}/sandboxes/${sandbox.sandboxId}/preview-links`, {
    method: 'POST', headers: { 'X-API-Key': process.env.E2B_API_KEY }, body: JSON.stringify({ port: 3000 }),
  })
  await sandbox.pause()
  await open(t, (await made.json()).url, 'Directory listing')

  setPolicy({ publicPreviews: true })
  const [fork] = await sandbox.fork()
  t.after(() => fork.kill())
  assert.equal(await statusOf(page, `https://${fork.getHost(3000)}`), 200)
  const [closed, closedUrl] = await serve({ network: { allowPublicTraffic: false } })
  const [closedFork] = await closed.fork()
  t.after(() => closedFork.kill())
  assert.deepEqual([await statusOf(page, closedUrl), await statusOf(page, `https://${closedFork.getHost(3000)}`)], [403, 403])
})
