"""Threads that build values, and others that take them apart."""

import hashlib
import json
import zlib
from concurrent.futures import ThreadPoolExecutor


def build(seed):
    values = {str(key * seed): ["x" * (key % 700), key] for key in range(1500)}
    return zlib.compress(json.dumps(values).encode(), 1)


def digest(packed):
    return hashlib.sha256(repr(sorted(json.loads(zlib.decompress(packed)).items())).encode()).hexdigest()


with ThreadPoolExecutor(4) as builders, ThreadPoolExecutor(4) as readers:
    print("\n".join(readers.map(digest, builders.map(build, range(1, 21)))))
