// Starts Chromium for the cases and the benchmark.
import { chromium } from 'playwright-core'

export const launch = () => chromium.launch({
  executablePath: process.env.CHROMIUM,
  // No name leads anywhere but rebound.test, which plays a site that has pointed its name at this machine.
  args: ['--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server', '--disable-quic'],
})
