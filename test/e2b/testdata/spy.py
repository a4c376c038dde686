"""Lets one test drive both of E2B's Python clients, and records which public methods it called."""

import asyncio
import inspect
import threading

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()


def is_client(cls):
    """Says whether a class is one of those that make up a sandbox's interface, as opposed to plain data."""
    packages = "e2b.sandbox_sync.", "e2b.sandbox_async.", "e2b_code_interpreter.code_interpreter_"
    return cls.__module__.startswith(packages) and not cls.__name__.startswith("_")


def label(cls, method):
    return f"{cls.__name__.removeprefix('Async')}.{method}"


def public_methods(modules, inherited=True):
    """Returns every public method of every client class that the modules define."""
    return {
        label(cls, name)
        for module in modules
        for _, cls in inspect.getmembers(module, inspect.isclass)
        # Sandbox inherits all of SandboxApi.
        if cls.__module__ == module.__name__ and is_client(cls) and cls.__name__ != "SandboxApi"
        for name, _ in inspect.getmembers(cls, callable)
        if not name.startswith("_") and (inherited or name in vars(cls))
    }


def report(title, methods, proven, unsupported):
    """Prints a table of the methods, and fails unless each was run and nine in ten work."""
    working = methods & proven - unsupported.keys()
    print(f"\n{title}: {len(working)} of {len(methods)} methods work ({len(working) / len(methods):.1%})")
    for method in sorted(methods):
        print(f"  {method:34} {'works' if method in working else unsupported.get(method, 'NOT PROVEN')}")
    assert not methods - proven, f"not run: {methods - proven}"
    assert unsupported.keys() <= methods
    assert len(working) >= 0.9 * len(methods)


def on_loop(function, *args, **kwargs):
    """Calls a function on the event loop, and waits for its result."""

    async def call():
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return asyncio.run_coroutine_threadsafe(call(), loop).result()


class Spy:
    """Stands for a client class or object. Its methods block, and add their names to the set `called`."""

    def __init__(self, target, called):
        self._target, self._called = target, called
        self._class = target if inspect.isclass(target) else type(target)
        self.is_async = "_async" in self._class.__module__

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return self._wrap(member)

        def call(*args, **kwargs):
            self._called.add(label(self._class, name))
            return self._wrap(on_loop(member, *args, **kwargs) if self.is_async else member(*args, **kwargs))

        return call

    def _wrap(self, value):
        if isinstance(value, list):
            return [self._wrap(item) for item in value]
        return Spy(value, self._called) if is_client(type(value)) else value
