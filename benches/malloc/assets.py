"""The Python work of `malloc-programs`: a build tool that reads scripts and packs a level."""

import ast
import json
import pathlib
import random
import zlib

scripts = sorted(pathlib.Path(json.__file__).parent.glob("*.py")) + [pathlib.Path(ast.__file__)]
code = [compile(ast.parse(script.read_text()), script.name, "exec") for script in scripts]

random.seed(1)
level = [
    {"name": f"mesh {at}", "points": [random.randrange(1000) for _ in range(random.randrange(200))]}
    for at in range(1500)
]
packed = [zlib.compress(json.dumps(mesh).encode(), 1) for mesh in level]
assert [json.loads(zlib.decompress(mesh)) for mesh in packed] == level
