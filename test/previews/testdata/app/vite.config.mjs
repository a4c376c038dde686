const seen = []

// This app is as careless as one can be: it lets every origin read it, and shares a cookie with the whole domain.
export default {
  server: { cors: { origin: true, credentials: true } },
  plugins: [{
    name: 'witness',
    configureServer({ httpServer, middlewares }) {
      for (const event of ['request', 'upgrade']) {
        httpServer.prependListener(event, ({ url, headers }) => seen.push({ url, headers }))
      }
      middlewares.use('/seen', (_, response) => response.end(JSON.stringify(seen)))
      middlewares.use('/login', (_, response) => {
        response.setHeader('Set-Cookie', 'session=private; Domain=previews.test; Path=/')
        response.end()
      })
      middlewares.use('/cached', (_, response) => {
        response.setHeader('Cache-Control', 'max-age=3600')
        response.setHeader('Access-Control-Allow-Origin', '*')
        response.removeHeader('Vary')
        response.end('private')
      })
    },
  }],
}
