// Times the list of a console that it starts, and prints the figures in milliseconds as JSON.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { launch } from './browser.mjs'

const inUse = (extra) => `${(Number(process.env.SANDBOXES) + extra).toLocaleString('en')} in use`
const browser = await launch()
const page = await browser.newPage()
page.setDefaultTimeout(120_000)

async function time(work) {
  const began = performance.now()
  await work()
  return performance.now() - began
}

let ui
let link
const openList = async () => {
  await page.goto(`${link}sandboxes`)
  await page.getByText(inUse(0)).waitFor()
}
try {
  const figures = {
    'ms/start-and-open': await time(async () => {
      ui = spawn('paddock', ['ui', '--no-open'], { stdio: ['ignore', 'pipe', 'ignore'] })
      link = String(await once(ui.stdout, 'data')).trim()
      await openList()
    }),
    'ms/open': await time(openList),
  }
  execFileSync('paddock', ['create', 'one-more', '--pool', 'simulated'])
  figures['ms/change-shown'] = await time(() => page.locator('tr', { hasText: 'one-more' }).getByText('ready').waitFor())
  figures['ms/search'] = await time(async () => {
    await page.getByRole('searchbox').fill('one-more')
    await page.getByText(/^1 of .* match/).waitFor()
  })
  execFileSync('paddock', ['rm', 'one-more'])
  figures['ms/paddock-ls'] = await time(() => execFileSync('paddock', ['ls'], { stdio: 'ignore' }))
  console.log(JSON.stringify(figures))
} finally {
  ui?.kill()
  await browser.close()
}
