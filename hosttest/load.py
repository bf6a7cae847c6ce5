"""load.py KIND [ARGUMENT]: put the host under one load, until stopped.

leak PERCENT   take memory until that share is available (0: until killed)
take MIB RATE  take that much memory, so many MiB a second, and hold it
thrash FILE    leave a third of memory, and touch a larger mapped file at random
"""
import mmap
import random
import signal
import sys
import time

MIB = 1 << 20
held = []


def available_percent():
    with open("/proc/meminfo") as lines:
        kib = {line.split(":")[0]: int(line.split()[1]) for line in lines}
    return 100 * kib["MemAvailable"] / kib["MemTotal"]


def leak_to(percent):
    while percent == 0 or available_percent() > percent:
        held.append(b"x" * MIB)


kind, argument = sys.argv[1:3]
if kind == "take":
    for _ in range(int(argument)):
        held.append(b"x" * MIB)
        time.sleep(1 / float(sys.argv[3]))
    signal.pause()
if kind == "leak":
    while True:
        leak_to(float(argument))
        time.sleep(0.2)
leak_to(33)
with open(argument, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
    while True:
        pages[random.randrange(len(pages))]
