// Defines <paddock-terminal socket="ADDRESS" state="STATE">, a shell in a sandbox.
import { FitAddon } from './xterm/addon-fit.mjs'
import { Terminal } from './xterm/xterm.mjs'

const stylesheet = Object.assign(document.createElement('link'), { rel: 'stylesheet', href: 'static/xterm/xterm.css' })
await new Promise((resolve) => document.head.prepend(Object.assign(stylesheet, { onload: resolve })))

const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children)
  return made
}

customElements.define('paddock-terminal', class extends HTMLElement {
  static observedAttributes = ['state']

  #socket
  #status = element('span', { role: 'status' })
  #button = element('button', { onclick: () => this.#open() })
  #fit = new FitAddon()
  #fitTimer
  // Each new width rewraps the output, so the terminal waits until the window has come to rest.
  #resizes = new ResizeObserver(() => {
    clearTimeout(this.#fitTimer)
    this.#fitTimer = setTimeout(() => this.#fit.fit(), 200)
  })
  #terminal = new Terminal({
    fontFamily: 'ui-monospace, "DejaVu Sans Mono", monospace', fontSize: 13, scrollback: 5000, theme: { background: '#0d100e' },
    // A program can print a link whose text hides where it leads.
    linkHandler: { activate: () => undefined },
  })

  connectedCallback() {
    if (this.#terminal.element) return
    const screen = element('div')
    this.append(element('div', { className: 'screen' }, screen), element('div', { className: 'heading' }, this.#status, this.#button))
    this.#terminal.loadAddon(this.#fit)
    this.#terminal.open(screen)
    this.#fit.fit()
    this.#resizes.observe(screen)
    this.#terminal.attachCustomKeyEventHandler((event) => !(event.key === 'Tab' && event.shiftKey))
    this.#terminal.onData((keys) => this.#send(new TextEncoder().encode(keys)))
    this.#terminal.onResize(() => this.#sendSize())
    // Leaving the page ends the shell and what runs in it, so the browser asks first once the user has typed.
    this.#terminal.onKey(() => { window.onbeforeunload = (event) => { if (this.#isOpen()) event.preventDefault() } })
    if (this.getAttribute('state') === 'ready') this.#open()
    else this.#offer()
  }

  disconnectedCallback() {
    if (!this.isConnected) this.#socket?.close()
  }

  attributeChangedCallback() {
    if (!this.#socket) this.#offer()
  }

  #isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN
  }

  #send(message) {
    if (this.#isOpen()) this.#socket.send(message)
  }

  #sendSize() {
    this.#send(JSON.stringify({ Size: { Rows: this.#terminal.rows, Columns: this.#terminal.cols } }))
  }

  /** Shows why there is no shell, and a button that opens one if that can work. */
  #offer(ending = '') {
    const state = this.getAttribute('state')
    const hints = {
      ready: '', asleep: 'The sandbox is asleep, and looking at it does not wake it.', suspended: 'The sandbox is suspended. Resume it first.',
    }
    this.#status.textContent = `${ending} ${hints[state] ?? 'A shell can be opened once the sandbox runs.'}`
    this.#button.textContent = state === 'asleep' ? 'Wake it and open a shell' : 'Open a shell'
    this.#button.hidden = state !== 'ready' && state !== 'asleep'
  }

  #open() {
    let ending = 'Lost the connection to paddock ui.'
    this.#button.hidden = true
    this.#status.textContent = 'Connecting…'
    this.#socket = Object.assign(new WebSocket(new URL(this.getAttribute('socket'), document.baseURI.replace('http', 'ws'))), {
      binaryType: 'arraybuffer',
      onopen: () => {
        this.#status.textContent = 'The shell ends when you leave this page. Shift+Tab moves the keyboard out of it.'
        this.#sendSize()
        this.#terminal.focus()
      },
      onmessage: ({ data }) => {
        if (typeof data === 'string') ending = data
        else this.#terminal.write(new Uint8Array(data), () => this.#send(JSON.stringify({ Drawn: true })))
      },
      onclose: () => {
        this.#socket = undefined
        this.#terminal.writeln('')
        this.#offer(ending)
      },
    })
  }
})
