// Finds the public methods of a sandbox in E2B's JavaScript SDK, and records which of them a test called.
import { deepEqual, match, ok } from 'node:assert/strict'
import ts from 'typescript'

for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL']) {
  match(process.env[name] ?? '', /^http:\/\/127\.0\.0\.1:/, `${name} must be a port-forward to the lab's router`)
}

// What TypeScript calls private is public at run time, so this reads the package's declarations. It starts at Sandbox,
// and follows every class that a public property holds or a public method returns. It leaves out what another package declares.
function findMethods(packageName) {
  const declarations = `node_modules/${packageName}/dist/index.d.ts`
  const program = ts.createProgram([declarations], { types: [] })
  const checker = program.getTypeChecker()
  const classes = new Map(program.getSourceFile(declarations).statements.filter(ts.isClassDeclaration).map((node) => [node.name.text, node]))
  const hidden = ts.ModifierFlags.Private | ts.ModifierFlags.Protected
  const methods = new Set()
  const reached = new Set(['Sandbox'])
  for (const name of reached) {
    const symbol = checker.getSymbolAtLocation(classes.get(name).name)
    const members = [checker.getDeclaredTypeOfSymbol(symbol), checker.getTypeOfSymbol(symbol)].flatMap((type) => type.getProperties())
    for (const node of members.flatMap((member) => member.declarations ?? [])) {
      if (ts.getCombinedModifierFlags(node) & hidden || node.getSourceFile() !== program.getSourceFile(declarations)) continue
      if (ts.isMethodDeclaration(node)) methods.add(`${name}.${node.name.text}`)
      for (const word of node.type?.getText().match(/\w+/g) ?? []) {
        if (classes.has(word)) reached.add(word)
      }
    }
  }
  return { methods, reached }
}

const { methods, reached } = findMethods('e2b')
export { methods }

// sandboxMethodsOf returns the methods that a package which builds on e2b adds to Sandbox.
export function sandboxMethodsOf(packageName) {
  return new Set([...findMethods(packageName).methods].filter((method) => method.startsWith('Sandbox.')))
}

// report prints a table of the methods, and fails unless each was run and nine in ten work.
export function report(title, methods, proven, unsupported) {
  const working = [...methods].filter((method) => proven.has(method) && !unsupported[method])
  console.log(`${title}: ${working.length} of ${methods.size} methods work (${((100 * working.length) / methods.size).toFixed(1)}%)`)
  for (const method of [...methods].sort()) {
    console.log(`  ${method.padEnd(34)} ${working.includes(method) ? 'works' : (unsupported[method] ?? 'NOT PROVEN')}`)
  }
  deepEqual([...methods.difference(proven)], [])
  ok(Object.keys(unsupported).every((method) => methods.has(method)))
  ok(working.length >= 0.9 * methods.size)
}

// spy wraps a class or an object of the SDK, and whatever it returns, so that each call adds its name to called.
export function spy(target, called) {
  if (target instanceof Promise) return target.then((value) => spy(value, called))
  if (Array.isArray(target)) return target.map((item) => spy(item, called))
  // The bundler puts an underscore before the names of some classes.
  const name = (typeof target === 'function' ? target : target?.constructor)?.name.replace(/^_/, '')
  if (!reached.has(name)) return target
  return new Proxy(target, {
    get(_, key) {
      if (typeof target[key] !== 'function') return spy(target[key], called)
      return (...args) => {
        called.add(`${name}.${String(key)}`)
        return spy(target[key](...args), called)
      }
    },
  })
}
