// Template.build and volumes, from the SDK on npm.
import assert from 'node:assert/strict'
import { writeFile } from 'node:fs/promises'
import { test } from 'node:test'
import { Sandbox, Template, Volume } from 'e2b'

const python = 'registry.example.com/python:lab'

test('a template from a Dockerfile, with a volume', async () => {
  await writeFile('requirements.txt', 'hoofbeat\n')
  const dockerfile = `FROM ${python}\nWORKDIR /app\nCOPY requirements.txt .\nRUN pip install -r requirements.txt\nENV MODE=test\n`
  const log = []
  await Template.build(Template({ fileContextPath: '.' }).fromDockerfile(dockerfile), 'app', { onBuildLogs: (entry) => log.push(entry.message) })
  assert.match(log.join('\n'), /Successfully installed hoofbeat/)
  assert.ok(await Template.exists('app'))

  const volume = await Volume.create('results')
  const sandbox = await Sandbox.create('app', { volumeMounts: { '/results': volume } })
  await sandbox.commands.run('echo "$(id -un) $PWD $MODE $(hoofbeat)" >/results/out')
  await sandbox.kill()
  assert.equal(await volume.readFile('/out'), 'user /app test clop clop from Python\n')
  assert.ok(await Volume.destroy(volume.volumeId))
})

test('a failed step', async () => {
  await assert.rejects(Template.build(Template().fromImage(python).runCmd('echo the cause; false'), 'broken'), /the cause/)
})
