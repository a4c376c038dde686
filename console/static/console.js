// Keeps a page current. The server renders everything; this asks for the page again and changes only what differs.

const main = document.querySelector('main')
const dialog = document.querySelector('dialog')
const staleBanner = document.getElementById('stale')

const restarted = 'The console has been restarted. Open the new link that paddock ui printed.'
const unreachable = 'Lost the connection to paddock ui. Is it still running?'

// The content security policy lets only this turn text into elements, and it is given only the console's own pages.
const ownPages = window.trustedTypes?.createPolicy('console', { createHTML: (html) => html }) ?? { createHTML: (html) => html }

// These attributes are the user's or this script's to set, so a refresh leaves them alone.
const localAttributes = new Set(['open', 'aria-busy'])

/** Makes a node like another in place, so that the focus, a selection and whatever is being typed survive. */
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data
    return
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name)
    if (localAttributes.has(name) || node.getAttribute(name) === value) continue
    if (value === null) node.removeAttribute(name)
    else node.setAttribute(name, value)
  }
  if (node.localName !== 'paddock-terminal') patchChildren(node, fresh)
}

/** Pairs children by tag and id, in order. A row keeps its own buttons that way when others come and go. */
function patchChildren(parent, fresh) {
  const keyOf = (node) => `${node.nodeName}#${node.id ?? ''}`
  const unused = Map.groupBy(parent.childNodes, keyOf)
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child])
  for (const leftover of [...unused.values()].flat()) leftover.remove()
  let next = parent.firstChild
  for (const [old, child] of pairs) {
    if (old) patch(old, child)
    // Moving an element would take its focus or end its shell, so the white space around it is moved instead.
    while (old?.nodeType === Node.ELEMENT_NODE && next.nodeType === Node.TEXT_NODE) {
      const space = next
      next = next.nextSibling
      space.remove()
    }
    if (old && old === next) next = next.nextSibling
    else parent.insertBefore(old ?? child, next)
  }
}

function showStale(reason) {
  staleBanner.hidden = !reason
  staleBanner.textContent = reason ? `${reason} What you see may be out of date.` : ''
}

const pageIn = async (response) => new DOMParser().parseFromString(ownPages.createHTML(await response.text()), 'text/html')

let timer
let running

async function refresh() {
  clearTimeout(timer)
  running?.abort()
  const { signal } = (running = new AbortController())
  try {
    const response = await fetch(location.href, { signal })
    const page = await pageIn(response)
    const fresh = page.querySelector('main')
    if (!fresh) {
      showStale(restarted)
    } else if (response.status >= 500) {
      // The page stays, because the trouble may pass and the user may have a shell open in it.
      showStale(`${[...fresh.querySelectorAll('.problem > strong')].at(-1).textContent}.`)
    } else {
      showStale('')
      document.title = page.title
      patch(main, fresh)
      loadTerminal()
    }
  } catch {
    if (signal.aborted) return
    showStale(unreachable)
  }
  schedule()
}

/** A hidden tab asks for nothing, and catches up when it is shown again. */
function schedule() {
  const interval = Number(main.dataset.refresh)
  if (interval > 0 && !document.hidden) timer = setTimeout(refresh, interval)
}

function loadTerminal() {
  if (main.querySelector('paddock-terminal')) import('./terminal.js')
}

document.addEventListener('visibilitychange', () => {
  if (!document.hidden && Number(main.dataset.refresh) > 0) refresh()
})

main.addEventListener('input', ({ target }) => {
  if (!target.form?.matches('[data-filters]')) return
  const filters = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value))
  history.replaceState(null, '', `${target.form.action}?${filters}`)
  clearTimeout(timer)
  running?.abort()
  timer = setTimeout(refresh, 150)
})

/** Sends a form without leaving the page, so that an open shell goes on. A question comes up as a dialog. */
async function act(form) {
  const fields = new FormData(form)
  const response = await fetch(form.action, { method: 'POST', body: form.enctype === 'multipart/form-data' ? fields : new URLSearchParams(fields) })
  const page = await pageIn(response)
  const question = page.getElementById('question')
  dialog.close()
  if (question) {
    dialog.replaceChildren(question)
    dialog.showModal()
  } else if (!response.redirected) {
    showStale(restarted)
  } else if (new URL(response.url).pathname !== location.pathname) {
    location.assign(response.url)
  } else {
    history.replaceState(null, '', response.url)
    await refresh()
    document.getElementById('notice').scrollIntoView({ block: 'nearest' })
    if (!main.querySelector('#notice .problem')) form.reset()
  }
}

// An action can take seconds, so its button shows that and takes no second click.
document.addEventListener('submit', (event) => {
  const form = event.target
  if (form.method !== 'post') return
  event.preventDefault()
  if (form.hasAttribute('aria-busy')) return
  form.setAttribute('aria-busy', 'true')
  act(form).catch(() => showStale(unreachable)).finally(() => form.removeAttribute('aria-busy'))
})

dialog.addEventListener('click', (event) => {
  if (!event.target.matches('a.button')) return
  event.preventDefault()
  dialog.close()
})

loadTerminal()
schedule()
