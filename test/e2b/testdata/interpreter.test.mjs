// Runs every method that E2B's code interpreter for JavaScript adds to a sandbox.
import { deepEqual, equal, match, ok, rejects } from 'node:assert/strict'
import { after, test } from 'node:test'
import * as e2b from '@e2b/code-interpreter'
import { report, sandboxMethodsOf, spy } from './spy.mjs'

const called = new Set()
const box = spy(await e2b.Sandbox.create({ timeoutMs: 1_800_000, envs: { GREETING: 'hello there' } }), called)
after(() => box.kill())

const text = async (code, options) => (await box.runCode(code, options)).text

test('state, output and errors', async () => {
  const seen = []
  const note = (message) => void seen.push(message.line ?? message.name)
  const first = await box.runCode("import os, sys; x = 41; print('a', flush=True); print('b', file=sys.stderr)", { onStdout: note, onStderr: note })
  const second = await box.runCode('x / 0', { onError: note })
  deepEqual(seen, ['a\n', 'b\n', 'ZeroDivisionError'])
  equal(second.executionCount, first.executionCount + 1)
  equal(await text("os.environ['GREETING'] + os.environ['OWN']", { envs: { OWN: '!' } }), 'hello there!')
  // This SDK decodes each piece of the stream apart, so no character may be split between two.
  equal((await box.runCode("print('é€' * 200000, end='')")).logs.stdout.join(''), 'é€'.repeat(200000))
  await rejects(box.runCode('while True: pass', { timeoutMs: 2000 }), e2b.TimeoutError)
  equal(await text('x + 1'), '42')
})

test('rich results', async () => {
  const [table] = (await box.runCode("import pandas; frame = pandas.DataFrame({'n': [1, None]}); frame")).results
  deepEqual(table.data, { n: [1, null] })
  match(table.html, /<table/)
  const [figure] = (await box.runCode('frame.plot();')).results
  equal(Buffer.from(figure.png, 'base64').toString('latin1', 1, 4), 'PNG')
})

test('contexts', async () => {
  const context = await box.createCodeContext({ language: 'javascript', cwd: '/tmp' })
  deepEqual(context, { id: context.id, language: 'javascript', cwd: '/tmp' })
  equal(await text('const here = process.cwd(); here', { context }), '/tmp')
  const listed = async () => (await box.listCodeContexts()).some(({ id }) => id === context.id)
  ok(await listed())
  await box.restartCodeContext(context)
  equal((await box.runCode('here', { context })).error.name, 'ReferenceError')
  await box.removeCodeContext(context.id)
  ok(!(await listed()))
  await rejects(box.runCode('1', { context }), /no such context/)
  await rejects(box.runCode('1', { language: 'java' }), /no kernel for java/)
})

test('every method was run', () => {
  const methods = sandboxMethodsOf('@e2b/code-interpreter')
  ok(methods.has('Sandbox.runCode'))
  report('code interpreter, npm', methods, called, {})
})
