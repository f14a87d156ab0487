#!/usr/bin/env python3
"""
Writes a counter and a sampler from Python, through ctypes. Every inline write of statclient.h is
also an exported function, and a handle passes as one 64-bit number.

    statctl run -- examples/writer.py 3

Before `make install`, put the build's libclient/.libs in LD_LIBRARY_PATH.
"""

import sys
import time
from ctypes import CDLL, POINTER, c_char_p, c_uint64

statd = CDLL("libstatclient.so.1")
statd.statd_error.restype = c_char_p
for new in statd.statd_counter_new, statd.statd_sampler_new:
    new.argtypes = [c_char_p, c_char_p, c_char_p, POINTER(c_char_p)]
    new.restype = c_uint64
for write in statd.statd_add, statd.statd_sample:
    write.argtypes = [c_uint64, c_uint64]
    write.restype = None

statd.statd_init(b"writer")
labels = (c_char_p * 3)(b"length", b"short", None)
naps = statd.statd_counter_new(b"naps.taken", None, b"Naps taken", labels)
overslept = statd.statd_sampler_new(b"naps.overslept", b"ns", b"Time past the alarm", None)
if not naps or not overslept:
    print("not measured:", statd.statd_error().decode(), file=sys.stderr)

NAP_NS = 1_000_000
end = time.monotonic() + (float(sys.argv[1]) if len(sys.argv) > 1 else 3)
count = 0
while count == 0 or time.monotonic() < end:
    start = time.monotonic_ns()
    time.sleep(NAP_NS / 1e9)
    statd.statd_sample(overslept, time.monotonic_ns() - start - NAP_NS)
    statd.statd_add(naps, 1)
    count += 1
print(count, "naps")
