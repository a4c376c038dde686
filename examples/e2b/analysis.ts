// Analyses a table in a sandbox, and keeps the variables through a pause.
import { writeFile } from 'node:fs/promises'
import { Sandbox } from '@e2b/code-interpreter'

const sandbox = await Sandbox.create()
try {
  await sandbox.files.write('sales.csv', 'region,amount\neast,20\nwest,5\neast,22\n')
  await sandbox.runCode("import pandas; totals = pandas.read_csv('sales.csv').groupby('region').amount.sum()")
  await sandbox.pause()
  await sandbox.connect()
  const table = await sandbox.runCode('totals.reset_index()')
  console.log(JSON.stringify(table.results[0].data))
  for (const result of (await sandbox.runCode('totals.plot.bar();')).results) {
    if (result.png) await writeFile('totals.png', result.png, 'base64')
  }
} finally {
  await sandbox.kill()
}
