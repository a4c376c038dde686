// Finds the public methods of a sandbox in E2B's JavaScript SDK, and records which of them a test called.
import ts from 'typescript'

const declarations = 'node_modules/e2b/dist/index.d.ts'

// What TypeScript calls private is public at run time, so this reads the package's declarations. It starts at Sandbox,
// and follows every class that a public property holds or a public method returns.
function findMethods() {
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
      if (ts.getCombinedModifierFlags(node) & hidden) continue
      if (ts.isMethodDeclaration(node)) methods.add(`${name}.${node.name.text}`)
      for (const word of node.type?.getText().match(/\w+/g) ?? []) {
        if (classes.has(word)) reached.add(word)
      }
    }
  }
  return { methods, reached }
}

const { methods, reached } = findMethods()
export { methods }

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
