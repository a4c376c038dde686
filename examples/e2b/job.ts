// Runs a job in a sandbox, pauses it, and reads the result after a resume.
import { Sandbox } from 'e2b'

const sandbox = await Sandbox.create({ timeoutMs: 600_000, envs: { REGION: 'east' } })
try {
  await sandbox.files.write('sales.csv', 'east,20\nwest,5\neast,22\n')
  await sandbox.commands.run('grep $REGION sales.csv | tee found.csv', {
    onStdout: (text: string) => void process.stdout.write(text),
  })
  await sandbox.pause()
  const resumed = await Sandbox.connect(sandbox.sandboxId)
  const found = await resumed.files.read('found.csv')
  console.log(`${found.trim().split('\n').length} rows`)
} finally {
  await sandbox.kill()
}
