"""load.py KIND ARGUMENT...: put the host under one load, until stopped."""
import mmap
import os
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


def leak(percent):
    """Take memory until that share is available; with 0, until killed."""
    while True:
        leak_to(float(percent))
        time.sleep(0.2)


def take(mib, mib_a_second):
    """Take that much memory at that pace, and hold it."""
    for _ in range(int(mib)):
        held.append(b"x" * MIB)
        time.sleep(1 / float(mib_a_second))
    signal.pause()


def churn(mib):
    """Write to that much memory at random."""
    memory = bytearray(b"x") * (int(mib) * MIB)
    while True:
        memory[random.randrange(len(memory))] ^= 1


def seek(path, kib):
    """Read blocks of that size from a file at random."""
    file, block = os.open(path, os.O_RDONLY), int(kib) << 10
    blocks = os.path.getsize(path) // block
    while True:
        os.pread(file, block, random.randrange(blocks) * block)


def thrash(path):
    """Leave a third of memory, and touch a larger mapped file at random."""
    leak_to(33)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
        while True:
            pages[random.randrange(len(pages))]


{load.__name__: load for load in (leak, take, churn, seek, thrash)}[sys.argv[1]](*sys.argv[2:])
