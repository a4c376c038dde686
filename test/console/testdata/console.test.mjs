// console_test.go starts the console. The cases share one tab, as one user, and run in order.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { after, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { launch } from './browser.mjs'

const { LINK: link, NAMESPACE: namespace, SCREENSHOTS: screenshots } = process.env
const defaults = process.env.PADDOCK_LAB_MODE === 'defaults'

const browser = await launch()
after(() => browser.close())
const context = await browser.newContext({ viewport: { width: 1024, height: 760 } })
context.setDefaultTimeout(120_000)
const page = await context.newPage()

// A script error, a breach of the content security policy or an alert() fails the last case.
const mishaps = []
page.on('pageerror', (error) => mishaps.push(error.message))
page.on('console', (message) => /Content Security Policy|Trusted/.test(message.text()) && mishaps.push(message.text()))
page.on('request', (request) => request.url().startsWith(new URL(link).origin) || request.url().startsWith('file:') || mishaps.push(`asked for ${request.url()}`))
page.on('dialog', (dialog) => (dialog.type() === 'beforeunload' ? dialog.accept() : mishaps.push(dialog.message()) && dialog.dismiss()))

const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim()
const apply = (object) => execFileSync('kubectl', ['apply', '-f', '-'], { input: JSON.stringify(object) })
const patchPolicy = (spec) => run('kubectl', 'patch', 'sandboxpolicy/default', '--type=merge', '-p', JSON.stringify({ spec }))
const stateOf = (name) => JSON.parse(run('paddock', 'ls', name, '-o', 'json'))[0].state
const sandboxField = (name, path) => run('kubectl', 'get', 'sandbox', JSON.parse(run('paddock', 'ls', name, '-o', 'json'))[0].sandbox, '-o', `jsonpath={${path}}`)
const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click()
const follow = (name) => page.getByRole('link', { name, exact: true }).click()
const see = (text, within = page.locator('main')) => within.getByText(text).first().waitFor()
const seeState = (state) => page.locator('h1 .badge', { hasText: state }).waitFor()
const open = (name, tab = '') => page.goto(`${link}sandboxes/${namespace}/${name}${tab}`)

/** Checks that the page fits 1,024 pixels, and saves it in both themes if SCREENSHOTS names a folder. */
async function look(name) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1024, `${name} is too wide`)
  for (const colorScheme of screenshots ? ['dark', 'light'] : []) {
    await page.emulateMedia({ colorScheme })
    await page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png`, fullPage: true })
  }
}

// Each case builds on those before it, so after a failure the rest would only wait for their timeouts.
let failed = false
const step = (name, work) => test(name, async (t) => {
  if (failed) return t.skip('an earlier case has failed')
  failed = true
  await work(t).catch(async (error) => {
    t.diagnostic(await page.locator('body').innerText())
    throw error
  })
  failed = false
})

async function type(command, expected) {
  await page.locator('.xterm').click()
  await page.keyboard.type(`${command}\n`)
  await see(expected, page.locator('.xterm-rows'))
}

step('the page that the browser is given leads to an empty console, which says what to do', async () => {
  await page.goto(`file://${process.env.LAUNCH_PAGE}`, { waitUntil: 'commit' })
  await see('Nothing is stuck')
  await follow('Sandboxes')
  await see('No sandboxes are in use')
  await look('list-empty')
  await follow('Alerts')
  await see('No alerts in the last seven days')
})

step('a sandbox is created by keyboard alone', async () => {
  await page.goto(`${link}sandboxes`)
  while (await page.evaluate(() => document.activeElement.textContent) !== 'New sandbox') await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await page.locator('input[name=name]:focus').waitFor()
  await page.keyboard.type('research')
  await page.keyboard.press('Tab')
  await page.keyboard.type('job=eval')
  await look('create')
  await page.keyboard.press('Enter')
  await seeState('ready')
  await see('research has been created')
})

step('a host is denied in the terminal, allowed, and then reached', async () => {
  await follow('terminal')
  await see('$', page.locator('.xterm-rows'))
  await type('echo $((6*7)) > answer.txt; cat answer.txt; stty size | grep -q "^24 80" || echo fit$((1+1))', 'fit2')
  await type('curl -s -o /dev/null -w "first: %{http_code}\\n" http://allowed.example.test', 'first: 403')
  const denied = page.locator('#events tr', { hasText: 'allowed.example.test:80' })
  await see('the policy does not list this host', denied)
  await type('kept=4; echo still-$kept', 'still-4') // The shell has outlived the page's refreshes.
  await look('terminal')
  await type('yes flood-$((1+1))', 'flood-2')
  await page.keyboard.press('Control+c')
  await type('echo after-$((3+3))', 'after-6')
  await page.keyboard.press('Shift+Tab')
  assert.equal(await page.evaluate(() => document.activeElement.textContent), 'forks')

  await press('Allow for this sandbox', denied)
  await page.locator('dialog').getByText('does not offer this yet').waitFor()
  await look('allow')
  await press('Offer it and allow it')
  await see('is allowed for research')
  await type('curl -s -o /dev/null -w "second: %{http_code}\\n" http://allowed.example.test', 'second: 200')
  await type('echo same-$kept', 'same-4') // It is the same shell.
  await see('Connected to')

  run('paddock', 'create', 'neighbour', '--label', 'job=other')
  assert.equal(run('paddock', 'exec', 'neighbour', '--', 'curl', '-s', '-o', '/dev/null', '-w', '%{http_code}', 'http://allowed.example.test'), '403')
  await follow('policy')
  await see('Has asked for allowed.example.test')
  await look('policy')
})

step('an unusual port is allowed too, and a wildcard gets no button', async () => {
  const status = (url) => run('paddock', 'exec', 'research', '--', 'curl', '-s', '-o', '/dev/null', '-w', '%{http_code}', url)
  assert.equal(status('http://allowed.example.test:8080'), '403')
  run('paddock', 'exec', 'research', '--', 'bash', '-c',
    'p=${HTTP_PROXY#*//}; exec 3<>/dev/tcp/${p%:*}/${p#*:}; printf "CONNECT *.example.test:443 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" >&3; head -1 <&3')
  await open('research', '?kind=denied')
  const wildcard = page.locator('#events tr', { hasText: '*.example.test:443' })
  await wildcard.waitFor()
  assert.equal(await wildcard.getByRole('button').count(), 0)
  await press('Allow for this sandbox', page.locator('#events tr', { hasText: ':8080' }))
  await press('Offer it and allow it')
  await see('is allowed for research')
  assert.equal(status('http://allowed.example.test:8080'), '200')
})

step('files go up and down, and none is replaced unasked', async () => {
  const upload = async (content) => {
    await page.getByLabel('Files to upload').setInputFiles({ name: 'notes ü.txt', mimeType: 'text/plain', buffer: Buffer.from(content) })
    await press('Upload')
  }
  run('paddock', 'exec', 'research', '--', 'mkdir', 'results')
  await open('research', '/files')
  await upload('first')
  await see('Uploaded notes ü.txt')
  await look('files')
  await upload('second')
  await see('the folder has the name already')
  assert.equal(run('paddock', 'exec', 'research', '--', 'cat', 'notes ü.txt'), 'first')
  await page.getByLabel('Replace files').check()
  await upload('third')
  await see('Uploaded notes ü.txt')
  const [download] = await Promise.all([page.waitForEvent('download'), follow('Download notes ü.txt')])
  assert.deepEqual([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')], ['notes ü.txt', 'third'])
})

step('HTML, script and terminal escapes show as text', async () => {
  const name = '"><img src=x onerror=alert(1)>\u001b[31m\u202e.html'
  const text = '</pre><script>alert(2)</script>\u001b]0;title\u0007\u001b[2J'
  const shown = (hostile) => hostile.replaceAll('\u001b', '\\x1b').replaceAll('\u0007', '\\a').replaceAll('\u202e', '\\u202e')
  const planted = () => page.locator('main img, main script').count()
  run('paddock', 'exec', 'neighbour', '--', 'sh', '-c', 'printf %s "$1" > "$0"', name, text)
  run('paddock', 'exec', '-d', 'neighbour', '--', 'sh', '-c', 'printf %s "$0"; sleep 1000', text)

  await open('neighbour')
  await see(shown(text))
  assert.equal(await planted(), 0)
  await follow('files')
  await follow(shown(name))
  assert.equal(await page.locator('#text').textContent(), shown(text))
  await look('file')
  const [download] = await Promise.all([page.waitForEvent('download'), follow('Download')])
  assert.equal(readFileSync(await download.path(), 'utf8'), text)
  await follow('processes')
  await follow('Output')
  await see(shown(text), page.locator('#output'))
  assert.equal(await planted(), 0)
  await look('processes')
  await press('Kill')
  await press('Kill', page.locator('dialog'))
  await see('exit 137')

  await follow('terminal')
  await see('$', page.locator('.xterm-rows'))
  await type('head -c 31 *.html', '</pre><script>alert(2)</script>')
  assert.equal(await planted(), 0)
})

step('a page from another origin cannot drive it, even with the link', async () => {
  const other = createServer((_, response) => response.setHeader('Content-Type', 'text/html').end('<title>other</title>')).listen(0, '127.0.0.1').unref()
  await once(other, 'listening')
  const tab = await context.newPage()
  const target = `${link}sandboxes/${namespace}/neighbour`
  await tab.goto(`http://127.0.0.1:${other.address().port}`)
  const outcomes = await tab.evaluate(async (target) => {
    const frame = Object.assign(document.createElement('iframe'), { src: `${target}/terminal` })
    const framed = new Promise((resolve) => { frame.onload = resolve })
    document.body.append(frame)
    await framed
    await fetch(`${target}/delete?confirmed=yes`, { method: 'POST', mode: 'no-cors' }).catch(() => 'refused')
    return [
      await fetch(target).then(() => 'read', () => 'refused'),
      await new Promise((resolve) => Object.assign(new WebSocket(`${target.replace('http', 'ws')}/shell`), {
        onopen: () => resolve('opened'), onerror: () => resolve('refused'),
      })),
    ]
  }, target)
  assert.deepEqual(outcomes, ['refused', 'refused'])
  assert.equal(await tab.frames()[1].locator('.brand').count(), 0)

  const [posted] = await Promise.all([tab.waitForResponse(/delete/), tab.evaluate((target) => {
    document.body.appendChild(Object.assign(document.createElement('form'), { method: 'post', action: `${target}/delete?confirmed=yes` })).submit()
  }, target)])
  assert.equal(posted.status(), 403)
  await tab.getByText('no requests from other sites').waitFor()
  assert.equal((await tab.goto(link.replace('127.0.0.1', 'rebound.test'))).status(), 403)
  assert.equal((await tab.goto(new URL('/sandboxes', link).href)).status(), 403)
  assert.equal(stateOf('neighbour'), 'ready')
  await tab.close()
})

step('a fork has the files, and each knows of the other', async () => {
  await open('research')
  await press('Fork research')
  await see('This is a new fork of research')
  const fork = page.url().match(/fork-\w+/)[0]
  assert.equal(run('paddock', 'exec', fork, '--', 'cat', 'answer.txt'), '42')
  await follow('forks')
  await follow('research')
  await follow('forks')
  await see(fork)
  await look('forks')
})

step('a suspension that would end a process asks first, and the timeline shows the stop', async () => {
  run('paddock', 'exec', '-d', 'research', '--', 'python3', '-m', 'http.server', '8000')
  await open('research')
  await press('Suspend research')
  if (defaults) {
    await page.locator('dialog').getByText('would end').waitFor()
    assert.equal(stateOf('research'), 'ready')
    await press('Suspend anyway')
  }
  await see(defaults ? 'is suspended, with its files but not' : 'is suspended, with its processes')
  await follow('files')
  await see('This sandbox is suspended')
  await look('suspended')
  await press('Resume it')
  await see('answer.txt')
  await follow('timeline')
  await see('Was suspended')
  await see('Was running again')
})

step('a secret, a move and a preview show', async () => {
  run('sh', '-c', 'echo lab-token | paddock secret create git --host git.example.test --env GIT_TOKEN --all-sandboxes')
  if (!defaults) { // With the defaults, egress does not trust the lab's git server.
    run('paddock', 'exec', 'research', '--', 'curl', '-fs', '--retry', '10', '--retry-all-errors', '-u', 'lab:paddock_secret_git',
      'https://git.example.test/app.git/info/refs?service=git-receive-pack', '-o', '/dev/null')
    await see('Used the secret git at')
  }
  run('kubectl', 'delete', 'pods', '--wait=false', '--selector', sandboxField('research', '.status.selector'))
  await see('Began to move')
  await page.locator('#events tr', { hasText: 'Was running again' }).nth(1).waitFor()
  await seeState('ready')
  await look('timeline')
  await follow('previews')
  await page.getByLabel('Port').fill('8000')
  await press('Make a link')
  await see(defaults ? /router.previews.domain/ : /^https:\/\/8000-.*previews\.test/)
  await look('previews')
})

step('watching does not keep a sandbox awake, and looking does not wake it', async () => {
  await open('neighbour', '/processes')
  patchPolicy({ idleTimeout: '10s' })
  await seeState('asleep')
  const activeUntil = () => sandboxField('neighbour', '.metadata.annotations.paddock\\.dev/active-until')
  const before = activeUntil()
  for (const tab of ['terminal', 'files', 'processes', 'previews', 'policy', 'forks', 'timeline']) await follow(tab)
  await see('Fell asleep')
  await look('asleep')
  await follow('terminal')
  await see('looking at it does not wake it')
  await sleep(2000) // A wake would have been written by now.
  assert.deepEqual([stateOf('neighbour'), activeUntil()], ['asleep', before])
  await press('Wake it and open a shell')
  await see('$', page.locator('.xterm-rows'))
  await type('echo awake-$((1+1))', 'awake-2')
  patchPolicy({ idleTimeout: null })
})

step('an alert quarantines a sandbox, and the console releases it', async (t) => {
  if (defaults) return t.skip('detection is off by default')
  patchPolicy({ onAlert: { response: 'Quarantine' } })
  run('paddock', 'create', 'miner')
  await page.goto(`${link}alerts`)
  run('sh', '-c', 'paddock exec miner -- sh -c "ln -s /bin/true xmrig; ./xmrig" || true')
  await see('Sandbox runs a crypto miner')
  await page.getByRole('button', { name: 'Release miner' }).waitFor()
  await look('alerts')
  await press('Release miner')
  await press('Release', page.locator('dialog'))
  await see('Released')
  await open('miner')
  await see('Sandbox runs a crypto miner')
  await seeState('ready')
})

step('the overview shows demand, and what is stuck with its fix', async () => {
  apply({ apiVersion: 'extensions.agents.x-k8s.io/v1beta1', kind: 'SandboxClaim', metadata: { name: 'lost' }, spec: { warmPoolRef: { name: 'no-such-pool' } } })
  await page.goto(link)
  await see('Create the pool; the claim then goes on by itself')
  await see(/\d+ claimed · \d+% warm · median/)
  await look('overview')
  await follow('lost')
  await look('stuck')
  await follow('Health')
  await see('Checked at')
  await see('crds')
  await look('health')
})

step('the list filters as the user types, stays live, and asks before it deletes', async () => {
  const rows = page.locator('#sandboxes tbody tr')
  await page.goto(`${link}sandboxes`)
  await look('list')
  await page.getByRole('searchbox').pressSequentially('NEIGH')
  await see(/^1 of \d+ match/)
  await page.getByRole('searchbox').fill('')
  await page.getByRole('textbox', { name: 'Label' }).fill('job=eval')
  await rows.filter({ hasText: 'research' }).waitFor()
  await page.getByRole('button', { name: 'Delete research' }).focus()
  run('paddock', 'create', 'late', '--label', 'job=eval')
  await see(/^2 of \d+ match/)

  await page.keyboard.press('Enter') // The focus has stayed with its row, although another has come above it.
  await page.locator('dialog').getByText('Delete research?').waitFor()
  await look('delete')
  await page.keyboard.press('Escape')
  assert.match(run('paddock', 'ls', '-o', 'name'), /research/)
  await press('Delete research')
  await press('Delete', page.locator('dialog'))
  await see('research has been deleted')
  await see(/^1 of \d+ match/)
  assert.doesNotMatch(run('paddock', 'ls', '-o', 'name'), /research/)
})

step('a lost connection is named, and the list recovers', async () => {
  run('go', 'run', '-C', process.env.CHECKOUT, './lab', 'api', 'stop')
  try {
    await see('Lost the connection to the cluster')
    await see('may be incomplete or out of date')
    await look('disconnected')
  } finally {
    run('go', 'run', '-C', process.env.CHECKOUT, './lab', 'api', 'start')
  }
  await see(/^1 of \d+ match/)
})

step('no page ran a foreign script, broke its policy or left the console', async () => assert.deepEqual(mishaps, []))
