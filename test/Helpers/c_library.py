"""Links the folder that `statelift compile --native` writes, and calls it from Python or C."""

import ctypes
import json
import subprocess

import numpy as np
import statelift

STRICT_C = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"


class CallFailed(Exception):
    pass


def run(*command, status=0, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, timeout=120, **options)
    assert done.returncode == status, done.stderr.decode()
    return done


def link_program(program, source, *folders, flags=(), compiler=("gcc",)):
    """Builds a C program with the libraries in these folders."""
    includes = [f"-I{folder}" for folder in folders]
    archives = [archive for folder in folders for archive in folder.glob("*.a")]
    libraries = *archives, "-lstdc++", "-lm", "-pthread"
    run(*compiler, *STRICT_C, *flags, *includes, source, *libraries, "-o", program)
    return program


def link_plugin(folder):
    """Returns a shared library that is made of the folder's archive alone."""
    plugin = folder.with_suffix(".so")
    whole = "-Wl,-z,defs,--whole-archive", *folder.glob("*.a"), "-Wl,--no-whole-archive"
    run("c++", "-shared", *whole, "-pthread", "-o", plugin)
    return plugin


def library_of(model, folder, **options):
    """`model` is a Model, or the path of one."""
    model = model if isinstance(model, statelift.Model) else statelift.load(model)
    model.compile(folder, native=True, **options)
    return Library(folder)


class Library:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.code = ctypes.CDLL(link_plugin(folder))

    def function(self, suffix, result=ctypes.c_int):
        function = self.code[f"{self.manifest['library']}_{suffix}"]
        function.restype = result
        return function

    def create(self):
        return Handle(self)


class Handle:
    def __init__(self, library):
        self.library = library
        self.pointer = ctypes.c_void_p(library.function("create", ctypes.c_void_p)())
        assert self.pointer

    def __del__(self):
        self.library.function("destroy", None)(self.pointer)

    def invoke(self, function, *arguments):
        """An array is passed by its address, and an integer in 64 bits."""

        def convert(argument):
            if isinstance(argument, np.ndarray):
                return ctypes.c_void_p(argument.ctypes.data)
            return ctypes.c_int64(argument) if isinstance(argument, int) else argument

        function = self.library.function(function) if isinstance(function, str) else function
        if function(self.pointer, *map(convert, arguments)) != 0:
            raise CallFailed(self.library.function("error", ctypes.c_char_p)(self.pointer).decode())

    def call(self, signature, **inputs):
        entry, code = self.library.manifest["signatures"][signature], self.library.code
        given, sizes = [], []
        for argument in entry["arguments"]:
            given.append(np.array(inputs[argument["input"]], argument["dtype"], order="C"))
            axes = zip(given[-1].shape, argument["shape"], strict=True)
            sizes += [size for size, declared in axes if declared is None]
        places = [np.zeros((), np.int64) for r in entry["results"] for n in r["shape"] if n is None]
        if sizes:
            self.invoke(code[entry["sizes_symbol"]], *sizes, *places)
        outputs = {
            r["output"]: np.zeros(
                [places.pop(0) if n is None else n for n in r["shape"]], r["dtype"]
            )
            for r in entry["results"]
        }
        self.invoke(code[entry["symbol"]], *given, *outputs.values(), *sizes)
        return outputs

    def set(self, key, value):
        value = np.array(value, self.library.manifest["variables"][key]["dtype"])
        self.invoke("set", key.encode(), value, value.nbytes)

    @property
    def variables(self):
        values = {}
        for key, spec in self.library.manifest["variables"].items():
            values[key] = np.zeros(spec["shape"], spec["dtype"])
            self.invoke("get", key.encode(), values[key], values[key].nbytes)
        return values
