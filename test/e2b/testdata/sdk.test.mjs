// Runs every public method of a sandbox in E2B's JavaScript SDK.
import { deepEqual, equal, notEqual, ok, rejects } from 'node:assert/strict'
import { createHash, randomBytes, randomUUID } from 'node:crypto'
import { get } from 'node:http'
import { after, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import * as e2b from 'e2b'
import { methods, report, spy } from './spy.mjs'

const unsupported = {
  'Sandbox.getMcpUrl': "E2B's MCP gateway is not served",
  'Sandbox.getMcpToken': "E2B's MCP gateway is not served",
}

const shared = await e2b.Sandbox.create({ timeoutMs: 1_800_000, envs: { GREETING: 'hello there' } })
after(() => shared.kill())

// The methods that passing tests have called.
const proven = new Set()

// check gives a test the Sandbox class, the shared sandbox, an empty folder in it, and own, which kills a sandbox afterwards.
function check(name, body) {
  test(name, { timeout: 180_000 }, async (t) => {
    const called = new Set()
    const own = (sandbox) => {
      t.after(() => e2b.Sandbox.kill(sandbox.sandboxId))
      return sandbox
    }
    await body({ Sandbox: spy(e2b.Sandbox, called), box: spy(shared, called), folder: await out(shared, 'mktemp -d'), own })
    for (const method of called) proven.add(method)
  })
}

const out = async (box, command, options) => (await box.commands.run(command, options)).stdout.trim()
const secondsLeft = async (box) => ((await box.getInfo()).endAt - Date.now()) / 1000
const between = (low, value, high) => ok(low < value && value <= high, `${value} is not between ${low} and ${high}`)
const pids = async (box) => (await box.commands.list()).map((process) => process.pid)
const bytes = (text) => new TextEncoder().encode(text)

async function eventually(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(100)) {
    ok(Date.now() < deadline, `never held: ${condition}`)
  }
}

async function pages(paginator, field) {
  const result = []
  while (paginator.hasNext) result.push((await paginator.nextItems()).map((item) => item[field]))
  return result
}

check('create and kill', async ({ Sandbox, own }) => {
  const options = { timeoutMs: 600_000, metadata: { chat: 'a b&c=d' }, envs: { A: "it's $1" }, idempotencyKey: randomUUID() }
  const box = own(await Sandbox.create(options))
  equal(own(await Sandbox.create(options)).sandboxId, box.sandboxId)
  ok(await box.isRunning())
  equal(await out(box, 'echo "$A/$GREETING"'), "it's $1/")
  const info = await Sandbox.getFullInfo(box.sandboxId)
  deepEqual([info.sandboxId, info.state, info.metadata], [box.sandboxId, 'running', options.metadata])
  between(400, await secondsLeft(box), 602)
  await box.setTimeout(3_000_000)
  equal(await out(await Sandbox.connect(box.sandboxId, { timeoutMs: 60_000 }), 'echo $A'), "it's $1")
  between(2700, await secondsLeft(box), 3002)
  equal(await box.kill(), true)
  equal(await box.kill(), false)
  await eventually(async () => !(await box.isRunning()))
  await rejects(box.getInfo(), e2b.SandboxNotFoundError)
})

check('list', async ({ Sandbox, own }) => {
  const metadata = { group: `${randomUUID()} &=%` }
  const ids = [own(await Sandbox.create({ metadata })), own(await Sandbox.create({ metadata }))].map((box) => [box.sandboxId])
  deepEqual((await pages(Sandbox.list({ query: { metadata }, limit: 1 }), 'sandboxId')).sort(), ids.sort())
  deepEqual(await pages(Sandbox.list({ query: { metadata, state: ['paused'] } }), 'sandboxId'), [[]])
})

check('pause and resume', async ({ Sandbox, own }) => {
  const box = own(await Sandbox.create({ envs: { A: 'kept' } }))
  await box.files.write('note', 'before')
  const sleeper = await box.commands.run('sleep 600', { background: true })
  await sleeper.disconnect()
  for (const pause of [box.pause, box.betaPause]) {
    equal(await pause(), true)
    equal(await pause(), false)
    equal((await box.getInfo()).state, 'paused')
    equal(await box.isRunning(), false)
    await box.connect()
    equal(await out(box, 'cat note; echo $A'), 'beforekept')
    deepEqual(await pids(box), [sleeper.pid])
  }
})

check('automatic pause and resume', async ({ Sandbox, own }) => {
  const box = own(await Sandbox.create({ lifecycle: { onTimeout: 'pause', autoResume: true } }))
  await box.files.write('note', 'before')
  await box.setTimeout(1000)
  await eventually(async () => (await box.getInfo()).state === 'paused')
  equal(await box.files.read('note'), 'before')
})

check('fork', async ({ Sandbox, own }) => {
  const box = own(await Sandbox.create({ envs: { A: 'inherited' } }))
  await box.files.write('note', 'original')
  const [fork] = await box.fork({ count: 1 })
  if (fork instanceof Error) throw fork
  notEqual(own(fork).sandboxId, box.sandboxId)
  equal(await out(fork, 'cat note; echo $A; echo fork >note'), 'originalinherited')
  equal(await box.files.read('note'), 'original')
})

check('snapshots', async ({ Sandbox, own }) => {
  const box = own(await Sandbox.create())
  await box.files.write('note', 'saved')
  const { snapshotId } = await box.createSnapshot()
  await box.files.write('note', 'later')
  deepEqual(await pages(box.listSnapshots(), 'snapshotId'), [[snapshotId]])
  await box.kill()
  equal(await own(await Sandbox.create(snapshotId)).files.read('note'), 'saved')
  equal(await Sandbox.deleteSnapshot(snapshotId), true)
  await eventually(async () => !(await pages(Sandbox.listSnapshots(), 'snapshotId')).flat().includes(snapshotId))
})

check('metrics', async ({ box }) => {
  const metrics = (await box.getMetrics()).at(-1)
  between(0, metrics.memUsed, metrics.memTotal)
  between(-1, metrics.diskUsed, metrics.diskTotal)
})

check('signed links', async ({ box, folder }) => {
  const path = `${folder}/a b+c.txt`
  const body = new FormData()
  body.set('file', new Blob(['by link']))
  ok((await fetch(await box.uploadUrl(path), { method: 'POST', body })).ok)
  const link = await box.downloadUrl(path, { useSignatureExpiration: 300 })
  equal(await (await fetch(link)).text(), 'by link')
  ok([401, 403].includes((await fetch(link.replace('c.txt', 'd.txt'))).status))
})

check('run', async ({ box, folder }) => {
  let streamed = ''
  const result = await box.commands.run('echo $GREETING $B é; pwd >&2', { envs: { B: 'b' }, cwd: folder, onStdout: (text) => { streamed += text } })
  deepEqual([result.exitCode, result.stdout, result.stderr, streamed], [0, 'hello there b é\n', `${folder}\n`, 'hello there b é\n'])
  await rejects(box.commands.run('echo no >&2; exit 7'), { exitCode: 7, stderr: 'no\n' })
  await rejects(box.commands.run('sleep 60', { timeoutMs: 1000 }), e2b.TimeoutError)
})

check('background', async ({ box }) => {
  for (const kill of [(handle) => handle.kill(), (handle) => box.commands.kill(handle.pid)]) {
    const handle = await box.commands.run('sleep 600', { background: true })
    ok((await pids(box)).includes(handle.pid))
    equal(await kill(handle), true)
    await rejects(handle.wait(), e2b.CommandExitError)
    equal(await kill(handle), false)
  }
})

check('stdin and reconnect', async ({ box }) => {
  const first = await box.commands.run('sort', { background: true, stdin: true })
  await first.sendStdin('b\n')
  await first.disconnect()
  await box.commands.sendStdin(first.pid, bytes('a\n'))
  const again = await box.commands.connect(first.pid)
  await box.commands.closeStdin(first.pid)
  equal((await again.wait()).stdout, 'a\nb\n')

  const count = await box.commands.run('wc -l', { background: true, stdin: true })
  const input = box.commands.streamInput(count.pid)
  for (let line = 0; line < 100; line++) await input.send('line\n')
  await input.close()
  await count.closeStdin()
  equal((await count.wait()).stdout, '100\n')
})

check('terminal', async ({ box }) => {
  const screens = ['', '']
  const showOn = (screen) => (data) => { screens[screen] += Buffer.from(data) }
  const terminal = await box.pty.create({ rows: 24, cols: 80, onData: showOn(0) })
  await box.pty.sendInput(terminal.pid, bytes('echo $(stty size) $GREETING\n'))
  await eventually(() => screens[0].includes('24 80 hello there'))
  await box.pty.connect(terminal.pid, { onData: showOn(1) })
  await box.pty.resize(terminal.pid, { rows: 40, cols: 120 })
  const input = box.pty.streamInput(terminal.pid)
  await input.send(bytes('stty size\n'))
  await input.close()
  await eventually(() => screens.every((screen) => screen.includes('40 120')))
  equal(await box.pty.kill(terminal.pid), true)
  await rejects(terminal.wait(), e2b.CommandExitError)
})

check('write and read', async ({ box, folder }) => {
  const path = `${folder}/new/é b.bin`
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    const data = randomBytes(3 << 20)
    const written = await box.files.write(path, new Blob([data]), options)
    deepEqual([written.name, written.path, written.type], ['é b.bin', path, 'file'])
    equal(await out(box, `sha256sum <'${path}'`), `${createHash('sha256').update(data).digest('hex')}  -`)
    ok(data.equals(await box.files.read(path, { format: 'bytes', gzip: options.gzip })))
    ok(data.equals(Buffer.concat(await Array.fromAsync(await box.files.read(path, { format: 'stream' })))))
  }
  await box.files.write(path, '')
  equal(await box.files.read(path), '')
})

check('folders', async ({ box: { files }, folder }) => {
  const names = (entries) => entries.map((entry) => entry.name).sort()
  equal(await files.makeDir(`${folder}/a/b`), true)
  equal(await files.makeDir(`${folder}/a/b`), false)
  deepEqual(names(await files.writeFiles([{ path: `${folder}/one`, data: '1' }, { path: `${folder}/a/two`, data: '22' }])), ['one', 'two'])
  deepEqual(names(await files.list(folder)), ['a', 'one'])
  deepEqual(names(await files.list(folder, { depth: 2 })), ['a', 'b', 'one', 'two'])
  const info = await files.getInfo(`${folder}/a/two`)
  deepEqual([info.type, info.size, info.mode, info.permissions], ['file', 2, 0o644, '-rw-r--r--'])
  equal((await files.rename(`${folder}/one`, `${folder}/a/moved`)).path, `${folder}/a/moved`)
  deepEqual([await files.exists(`${folder}/one`), await files.exists(`${folder}/a/moved`)], [false, true])
  await files.remove(`${folder}/a`)
  deepEqual(await files.list(folder), [])
  await rejects(files.read(`${folder}/a/two`), e2b.FileNotFoundError)
})

check('watch', async ({ box, folder }) => {
  const events = new Set()
  await box.files.makeDir(`${folder}/sub`)
  const watch = await box.files.watchDir(folder, (event) => { events.add(`${event.type} ${event.name}`) }, { recursive: true })
  await out(box, `echo text >${folder}/sub/note`)
  await eventually(() => events.has('create sub/note') && events.has('write sub/note'))
  await box.files.remove(`${folder}/sub/note`)
  await eventually(() => events.has('remove sub/note'))
  await watch.stop()
})

check('git in one repository', async ({ box, folder }) => {
  const { git, files } = box
  const local = { scope: 'local', path: folder }
  await git.init(folder, { initialBranch: 'main' })
  await git.configureUser('Ada', 'ada@example.test', local)
  await git.setConfig('paddock.gait', 'trot', local)
  equal(await git.getConfig('paddock.gait', local), 'trot')
  await files.write(`${folder}/note`, 'first')
  await git.add(folder)
  equal((await git.status(folder)).stagedCount, 1)
  await git.commit(folder, 'Add a note')
  equal(await out(box, "git log --format='%an: %s'", { cwd: folder }), 'Ada: Add a note')
  await git.createBranch(folder, 'side')
  equal((await git.branches(folder)).currentBranch, 'side')
  await git.checkoutBranch(folder, 'main')
  await git.deleteBranch(folder, 'side')
  deepEqual((await git.branches(folder)).branches, ['main'])
  for (const undo of [() => git.restore(folder, { paths: ['note'] }), () => git.reset(folder, { mode: 'hard' })]) {
    await files.write(`${folder}/note`, 'second')
    await undo()
    equal(await files.read(`${folder}/note`), 'first')
  }
})

check('git with a remote', async ({ box: { git, files }, folder }) => {
  const [url, first, second] = [`https://git.example.test/${randomUUID()}.git`, `${folder}/first`, `${folder}/second`]
  await git.clone(url, { path: first })
  await git.clone(url, { path: second })
  await git.remoteAdd(first, 'mirror', url)
  equal(await git.remoteGet(first, 'mirror'), url)
  await files.write(`${first}/note`, 'pushed')
  await git.add(first)
  await git.commit(first, 'Add a note')
  await rejects(git.push(first, { remote: 'mirror', branch: 'HEAD' }), e2b.GitAuthError)
  await git.dangerouslyAuthenticate({ username: 'lab', password: 'lab-token', host: 'git.example.test' })
  await git.push(first, { remote: 'mirror', branch: 'HEAD' })
  await git.pull(second)
  equal(await files.read(`${second}/note`), 'pushed')
})

check('own network', async ({ Sandbox, own }) => {
  const reached = (box) => out(box, 'echo $(for h in allowed other git; do curl -so /dev/null https://$h.example.test && echo $h; done)')
  const box = own(await Sandbox.create({ network: { allowOut: ['allowed.example.test'] } }))
  equal(await reached(box), 'allowed git')
  await box.updateNetwork({ allowOut: ['other.example.test'], denyOut: [e2b.ALL_TRAFFIC] })
  equal(await reached(box), 'other')
  await rejects(box.updateNetwork({ allowOut: ['a.wild.example.test'] }), /does not offer/)
})

check('preview', async ({ Sandbox, own }) => {
  const box = own(await Sandbox.create())
  await box.commands.run('python3 -m http.server 3000', { background: true })
  await out(box, 'curl -s --retry 60 --retry-all-errors --retry-delay 1 localhost:3000')
  // The lab has no DNS for previews, so the name goes only in the header, which fetch cannot set.
  const status = (headers) => new Promise((resolve, reject) => {
    get(process.env.E2B_API_URL, { headers: { host: box.getHost(3000), ...headers } }, (r) => resolve(r.resume().statusCode)).on('error', reject)
  })
  deepEqual([await status({}), await status({ 'e2b-traffic-access-token': box.trafficAccessToken })], [403, 200])
})

check('unsupported methods', async ({ Sandbox, box }) => {
  // The SDK makes this without a request, and nothing listens there.
  equal(box.getMcpUrl(), `https://${box.getHost(50005)}/mcp`)
  await rejects(box.getMcpToken(), /root|mcp-gateway/)
  await rejects(Sandbox.create({ apiKey: `e2b_${'0'.repeat(40)}` }), e2b.AuthenticationError)
})

test('every method was run', () => report('npm', methods, proven, unsupported))
